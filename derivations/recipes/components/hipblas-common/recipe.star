"""hipBLAS-common, which is only a header."""

load("//lib/library.star", "library")

def hipblas_common(stack, packages):
    return library(
        stack,
        packages,
        name = "hipblas-common",
        description = "The types that the hipBLAS libraries share",
        time = "5s",
        kernels = False,
        files = ["include/hipblas-common/hipblas-common.h"],
        consumer = source("consumer.c"),
    )
