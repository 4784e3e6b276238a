"""The CMake modules that ROCm's libraries are built with."""

load("//lib/cmake.star", "cmake_package", "stack_derivation")
load("//lib/release.star", "version_of")

_CHECKS = {
    "cmake-finds-it": """
printf '%s\\n' 'cmake_minimum_required(VERSION 3.21)' 'project(p NONE)' 'find_package(ROCM REQUIRED)' \\
  'include(ROCMSetupVersion)' > CMakeLists.txt
cmake . -G Ninja -DCMAKE_PREFIX_PATH=$out
""",
}

def rocm_cmake(stack, _packages):
    release = stack.release
    meta = {
        "version": version_of(release, "rocm-cmake"),
        "license": "MIT",
        "spack": "rocm-cmake@" + release.rocm,
        "description": "The CMake modules that ROCm's libraries are built with",
    }
    if "rocm-cmake" in release.sources:
        return cmake_package(stack, "rocm-cmake", meta, src = release.sources["rocm-cmake"], checks = _CHECKS)
    deb = release.sources["rocm-cmake-deb"]
    unpack = f"ar p {deb} data.tar.xz | tar -xJ -C $out --no-same-owner --strip-components=2"
    return stack_derivation(stack, "rocm-cmake", meta, phases = {"install": unpack}, checks = _CHECKS)
