"""rocRAND."""

load("//lib/library.star", "library")

def rocrand(stack, packages):
    return library(
        stack,
        packages,
        name = "rocrand",
        description = "Random number generators",
        split = True,
        time = ("150s", "1min"),
        files = ["lib/librocrand.so", "include/rocrand/rocrand_kernel.h"],
        consumer = source("consumer.cpp"),
    )
