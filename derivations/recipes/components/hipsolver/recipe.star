"""hipSOLVER."""

load("//lib/library.star", "library")

def hipsolver(stack, packages):
    return library(
        stack,
        packages,
        name = "hipsolver",
        description = "The portable interface to rocSOLVER",
        kernels = False,
        deps = [packages["rocsolver"]],
        cmake = {"BUILD_FORTRAN_BINDINGS": "OFF"},
        split = True,
        time = "1min",
        files = ["lib/libhipsolver.so", "include/hipsolver/hipsolver.h"],
        consumer = source("consumer.cpp"),
    )
