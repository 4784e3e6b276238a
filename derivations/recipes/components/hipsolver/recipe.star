"""hipSOLVER."""

load("//lib/library.star", "math_library")

def hipsolver(stack, packages):
    return math_library(
        stack,
        packages,
        name = "hipsolver",
        description = "The portable interface to rocSOLVER",
        kernels = False,
        deps = [packages["rocsolver"]],
        cmake = {"BUILD_FORTRAN_BINDINGS": "OFF"},
        time = "10s",
        consumer = source("consumer.cpp"),
    )
