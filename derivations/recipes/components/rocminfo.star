load("//cmake.star", "cmake_package")
load("//releases.star", "release_of")

def rocminfo(stack, rocr):
    release = release_of(stack)
    return cmake_package(
        stack,
        "rocminfo",
        {"version": release.rocm, "license": "NCSA", "spack": "rocminfo@" + release.rocm, "description": "Lists a host's GPUs"},
        src = release.sources["rocminfo"],
        deps = [rocr],
        options = {"ROCRTST_BLD_TYPE": "Release"},
        checks = {"files": "test -x $out/bin/rocminfo -a -x $out/bin/rocm_agent_enumerator"},
    )
