"""hipSPARSE."""

load("//lib/library.star", "library")

def hipsparse(stack, packages):
    return library(
        stack,
        packages,
        name = "hipsparse",
        description = "The portable interface to rocSPARSE",
        kernels = False,
        deps = [packages["rocsparse"]],
        cmake = {"BUILD_CLIENTS_BENCHMARKS": "OFF", "BUILD_CLIENTS_SAMPLES": "OFF"},
        split = True,
        time = "1min",
        files = ["lib/libhipsparse.so", "include/hipsparse/hipsparse.h"],
        consumer = source("consumer.c"),
    )
