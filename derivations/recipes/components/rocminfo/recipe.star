"""rocminfo and rocm_agent_enumerator."""

load("//lib/cmake.star", "cmake_package")

def rocminfo(stack, packages):
    release, rocr = stack.release, packages["rocr"]
    return cmake_package(
        stack,
        "rocminfo",
        {"version": release.rocm, "license": "NCSA", "spack": "rocminfo@" + release.rocm, "description": "Lists a host's GPUs"},
        src = release.sources["rocminfo"],
        deps = [rocr],
        options = {"ROCRTST_BLD_TYPE": "Release"},
        checks = {"files": "test -x $out/bin/rocminfo -a -x $out/bin/rocm_agent_enumerator"},
    )
