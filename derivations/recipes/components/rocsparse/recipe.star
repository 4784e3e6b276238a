"""rocSPARSE."""

load("//lib/library.star", "library")

def rocsparse(stack, packages):
    return library(
        stack,
        packages,
        name = "rocsparse",
        description = "Sparse linear algebra",
        deps = [packages["rocprim"], packages["rocblas"]],
        cmake = {"BUILD_FORTRAN_CLIENTS": "OFF"},
        split = True,
        time = ("8min", "40min"),
        files = ["lib/librocsparse.so", "include/rocsparse/rocsparse.h"],
        consumer = source("consumer.c"),
    )
