"""rocminfo."""

load("//lib/cmake.star", "cmake_package")
load("//lib/release.star", "version_of")

def rocminfo(stack, packages):
    release, rocr = stack.release, packages["rocr"]
    return cmake_package(
        stack,
        "rocminfo",
        {"version": version_of(release, "rocminfo"), "license": "NCSA", "spack": "rocminfo@" + release.rocm, "description": "Lists a host's GPUs"},
        src = release.sources["rocminfo"],
        deps = [rocr],
        options = {"ROCRTST_BLD_TYPE": "Release"},
        # The compiler brings one that knows the gfx set.
        installed = "rm bin/rocm_agent_enumerator",
        checks = {"misses-the-driver": "if $out/bin/rocminfo > said; then exit 1; fi\ngrep 'ROCk module' said"},
    )
