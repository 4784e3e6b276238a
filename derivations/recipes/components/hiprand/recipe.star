"""hipRAND, which only passes calls on to our rocRAND."""

load("//lib/debian_library.star", "debian_library")

def hiprand(stack, packages):
    return debian_library(
        stack,
        packages,
        name = "hiprand",
        description = "The portable interface to rocRAND",
        brings = [packages["rocrand"]],
        target = "hip::hiprand",
        needs = {"hip": "hip::host", "rocrand": "roc::rocrand"},
        files = ["lib/libhiprand.so", "include/hiprand/hiprand_kernel.h"],
        consumer = source("consumer.hip"),
    )
