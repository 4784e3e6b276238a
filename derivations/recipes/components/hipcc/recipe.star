"""hipcc and hipconfig."""

load("//lib/cmake.star", "cmake_package")
load("//lib/release.star", "version_of")

def hipcc(stack, _packages):
    release = stack.release
    return cmake_package(
        stack,
        "hipcc",
        {
            "version": version_of(release, "hipcc"),
            "license": "MIT",
            "description": "hipcc and hipconfig, before they are tied to a prefix",
            "note": "this is one part, and has no compiler; for a hipcc that works, build `rocm`",
        },
        src = release.sources["amd"],
        folder = "amd/hipcc",
        checks = {"knows-its-platform": 'test "$(HIP_PLATFORM=amd $out/bin/hipconfig --platform)" = amd'},
    )
