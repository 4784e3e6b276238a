load("//cmake.star", "cmake_package", "package")
load("//releases.star", "release_of", "version_of")
load("//sources.star", "rocm_cmake_package")

_CHECKS = {
    "cmake-finds-it": """
printf '%s\\n' 'cmake_minimum_required(VERSION 3.21)' 'project(p NONE)' 'find_package(ROCM REQUIRED)' \\
  'include(ROCMSetupVersion)' > CMakeLists.txt
cmake . -G Ninja -DCMAKE_PREFIX_PATH=$out
""",
}

def rocm_cmake(stack):
    release = release_of(stack)
    meta = {
        "version": version_of(release, "rocm-cmake"),
        "license": "MIT",
        "spack": "rocm-cmake@" + release.rocm,
        "description": "The CMake modules that ROCm's libraries are built with",
    }
    if "rocm-cmake" in release.sources:
        return cmake_package(stack, "rocm-cmake", meta, src = release.sources["rocm-cmake"], checks = _CHECKS)
    unpack = f"ar p {rocm_cmake_package} data.tar.xz | tar -xJ -C $out --no-same-owner --strip-components=2"
    return package(stack, "rocm-cmake", meta, phases = {"install": unpack}, checks = _CHECKS)
