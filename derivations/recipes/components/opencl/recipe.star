"""OpenCL's runtime, from CLR, with Khronos's loader and headers."""

load("//lib/checks.star", "AS_ON_A_HOST")
load("//lib/cmake.star", "cmake_package")
load("//lib/system_libraries.star", "graphics_headers", "system_libraries")

_PLATFORMS = source("checks/platforms.c")

def opencl(stack, packages):
    llvm, release = stack.llvm, stack.release
    return cmake_package(
        stack,
        "opencl",
        {"version": release.rocm, "license": "MIT AND Apache-2.0", "spack": "rocm-opencl@" + release.rocm, "description": "The OpenCL runtime, its loader and clinfo"},
        src = release.sources["clr"],
        deps = [packages["rocr"], system_libraries],
        opens = [packages["comgr"], "$out"],
        options = {
            "CLR_BUILD_OCL": "ON",
            "BUILD_ICD": "ON",
            "AMD_ICD_LIBRARY:STRING": "OpenCL",
            "GRAPHICS_HEADERS": f"{graphics_headers}/include",
            # The list of exports names functions that are not built.
            "CMAKE_CXX_STANDARD_LIBRARIES": "-Wl,--undefined-version",
        },
        # For a loader other than ours.
        installed = "mkdir -p etc/OpenCL/vendors\necho $out/lib/libamdocl64.so > etc/OpenCL/vendors/amdocl64.icd",
        resources = {"time": "150s"},
        checks = {
            "the-loader-finds-the-runtime": AS_ON_A_HOST + f"""
{llvm}/bin/clang -fuse-ld=lld {_PLATFORMS} -I$out/include -L$out/lib -Wl,-rpath,$out/lib -lOpenCL
./a.out
OCL_ICD_VENDORS=$out/etc/OpenCL/vendors/ ./a.out
""",
        },
    )
