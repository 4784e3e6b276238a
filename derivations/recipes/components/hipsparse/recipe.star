"""hipSPARSE."""

load("//lib/library.star", "math_library")

def hipsparse(stack, packages):
    return math_library(
        stack,
        packages,
        name = "hipsparse",
        description = "The portable interface to rocSPARSE",
        kernels = False,
        deps = [packages["rocsparse"]],
        cmake = {"BUILD_CLIENTS_BENCHMARKS": "OFF", "BUILD_CLIENTS_SAMPLES": "OFF"},
        time = "10s",
        consumer = source("consumer.c"),
    )
