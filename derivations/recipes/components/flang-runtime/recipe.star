"""Fortran's run-time library, and the module `omp_lib`."""

load("//bootstrap/v1/toolchain.star", "TRIPLE")
load("//lib/checks.star", "AS_ON_A_HOST")
load("//lib/cmake.star", "cmake_package")
load("//lib/llvm.star", "llvm_meta")

def flang_runtime(stack, packages):
    llvm, release, compiler = stack.llvm, stack.release, packages["flang-compiler"]
    return cmake_package(
        stack,
        "flang-runtime",
        llvm_meta(stack) | {"description": "Fortran's run-time library, and the module omp_lib"},
        src = release.sources["llvm"],
        only = ["cmake", "flang", "flang-rt", "llvm/cmake", "llvm/utils", "openmp", "runtimes", "third-party"],
        folder = "runtimes",
        options = {
            "LLVM_ENABLE_RUNTIMES": "flang-rt",
            "LLVM_DEFAULT_TARGET_TRIPLE": TRIPLE,
            "LLVM_INCLUDE_TESTS": "OFF",
            # So that it can go into shared libraries too.
            "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
            "FLANG_RT_INSTALL_RESOURCE_PATH:STRING": "lib/clang/%d" % release.major,
            "CMAKE_Fortran_COMPILER": f"{compiler}/bin/flang",
            # CMake's own trial would link the library that is being built.
            "CMAKE_Fortran_COMPILER_WORKS": "ON",
        },
        installed = AS_ON_A_HOST + f"""
CC={llvm}/bin/clang CXX={llvm}/bin/clang++ cmake -S /build/source/openmp -B /build/openmp -G Ninja -DLIBOMP_OMPD_SUPPORT=OFF
install -D -m 644 -t include/flang/OpenMP /build/openmp/runtime/src/omp_lib.h
{compiler}/bin/flang -fsyntax-only -module-dir include/flang /build/openmp/runtime/src/omp_lib.F90
""",
        resources = {"time": "11min"},
    )
