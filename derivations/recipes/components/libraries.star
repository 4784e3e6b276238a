"""The libraries, each as a function from the packages below it to `rocm_component`'s arguments."""

load("//libraries.star", "system_libraries")
load("//releases.star", "release_of", "version_of")
load("//shell.star", "replace")

def library(p, name, description, consumer, license = "MIT", meta = {}, **rest):
    release = release_of(p["llvm"])
    return dict(
        source = release.sources[name],
        consumer = source("//consumers/" + consumer),
        meta = {"version": version_of(release, name), "license": license, "description": description} | meta,
        **rest
    )

def _hipblas_common(p):
    return library(
        p,
        "hipblas-common",
        "The types that the hipBLAS libraries share",
        "hipblas_common.c",
        kernels = False,
        files = ["include/hipblas-common/hipblas-common.h"],
    )

def _rocprim(p):
    return library(
        p,
        "rocprim",
        "Parallel primitives for kernels, as headers",
        "rocprim.hip",
        kernels = False,
        files = ["include/rocprim/rocprim.hpp"],
    )

def _hipcub(p):
    return library(
        p,
        "hipcub",
        "CUB's interface on rocPRIM, as headers",
        "hipcub.hip",
        license = "BSD-3-Clause",
        kernels = False,
        deps = [p["rocprim"]],
        files = ["include/hipcub/hipcub.hpp"],
    )

def _rocthrust(p):
    return library(
        p,
        "rocthrust",
        "Thrust's algorithms on rocPRIM, as headers",
        "rocthrust.hip",
        license = "Apache-2.0",
        kernels = False,
        deps = [p["rocprim"]],
        files = ["include/thrust/device_vector.h"],
    )

def _rocrand(p):
    return library(
        p,
        "rocrand",
        "Random number generators",
        "rocrand.cpp",
        # They only write tables that the source already holds.
        prepare = replace("CMakeLists.txt", "add_subdirectory(tools)", ""),
        files = ["lib/librocrand.so", "include/rocrand/rocrand_kernel.h"],
    )

def _roctracer(p):
    return library(
        p,
        "roctracer",
        "Tracing of HIP and HSA calls, and roctx ranges",
        "roctracer.cpp",
        compiler = "gcc",
        kernels = False,
        env = {"PYTHONPATH": source("//scripts/header_parser")},
        prepare = "".join([
            # Its tests have no switch, and need a GPU.
            replace("CMakeLists.txt", "add_subdirectory(test)", ""),
            # This GCC warns of more than the one that it was written for.
            replace("CMakeLists.txt", "-Wall -Werror", ""),
            # Clang reads what this preprocesses.
            replace("src/CMakeLists.txt", "COMMAND ${CMAKE_C_COMPILER}", "COMMAND ${ROCM_PATH}/bin/amdclang"),
            # A host need not have libatomic.
            replace("src/CMakeLists.txt", " atomic ", " -l:libatomic.a "),
        ]),
        files = ["lib/libroctracer64.so", "lib/libroctx64.so", "lib/roctracer/libroctracer_tool.so"],
    )

def _rocm_smi(p):
    return library(
        p,
        "rocm-smi",
        "Monitoring and managing GPUs",
        "rocm_smi.cpp",
        compiler = "gcc",
        kernels = False,
        env = {"CPATH": f"{system_libraries}/include:{system_libraries}/include/libdrm"},
        # Its CMake package names a folder that is not there.
        prepare = replace("oam/CMakeLists.txt", "INSTALL_INTERFACE:{OAM_NAME}/include", "INSTALL_INTERFACE:include"),
        commands = ["rocm-smi --help"],
    )

def _rocdbgapi(p):
    return library(
        p,
        "rocdbgapi",
        "The interface that debuggers use",
        "rocdbgapi.c",
        compiler = "gcc",
        kernels = False,
        prepare = replace("CMakeLists.txt", "-Werror", ""),
        files = ["lib/librocm-dbgapi.so"],
    )

# Each comes after those that it needs.
LIBRARIES = {
    "hipblas-common": _hipblas_common,
    "rocprim": _rocprim,
    "hipcub": _hipcub,
    "rocthrust": _rocthrust,
    "rocrand": _rocrand,
    "roctracer": _roctracer,
    "rocm-smi": _rocm_smi,
    "rocdbgapi": _rocdbgapi,
}
