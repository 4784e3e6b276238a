"""rocRAND."""

load("//lib/library.star", "library")

def rocrand(stack, packages):
    return library(
        stack,
        packages,
        name = "rocrand",
        description = "Random number generators",
        # A site's change may be one that cannot be split.
        split = None if "rocrand" in stack.changes else True,
        files = ["lib/librocrand.so", "include/rocrand/rocrand_kernel.h"],
        consumer = source("consumer.cpp"),
    )
