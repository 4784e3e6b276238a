"""rocSPARSE."""

load("//lib/library.star", "math_library")

def rocsparse(stack, packages):
    return math_library(
        stack,
        packages,
        name = "rocsparse",
        description = "Sparse linear algebra",
        deps = [packages["rocprim"], packages["rocblas"]],
        cmake = {"BUILD_FORTRAN_CLIENTS": "OFF"},
        time = ("8min", "40min"),
        consumer = source("consumer.c"),
    )
