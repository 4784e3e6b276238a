"""rocRAND."""

load("//lib/library.star", "math_library")

def rocrand(stack, packages):
    return math_library(
        stack,
        packages,
        name = "rocrand",
        description = "Random number generators",
        time = ("2min", "1min"),
        files = ["include/rocrand/rocrand_kernel.h"],
        consumer = source("consumer.cpp"),
    )
