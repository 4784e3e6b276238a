"""hipBLAS, which only passes calls on to our rocBLAS and rocSOLVER."""

load("//lib/debian_library.star", "debian_library")

def hipblas(stack, packages):
    return debian_library(
        stack,
        packages,
        name = "hipblas",
        description = "The portable interface to rocBLAS and rocSOLVER",
        deps = [packages["rocblas"], packages["rocsolver"]],
        brings = [packages["hipblas-common"]],
        target = "roc::hipblas",
        needs = {"hip": "hip::host", "hipblas-common": "roc::hipblas-common"},
        # Otherwise it opens whichever rocSOLVER the loader finds.
        install = "patchelf --add-needed librocsolver.so.0 $library",
        files = ["lib/libhipblas.so", "include/hipblas/hipblas.h"],
        consumer = source("consumer.cpp"),
    )
