"""rocPRIM, which is only headers."""

load("//lib/library.star", "library")

def rocprim(stack, packages):
    return library(
        stack,
        packages,
        name = "rocprim",
        description = "Parallel primitives for kernels, as headers",
        time = "10s",
        kernels = False,
        files = ["include/rocprim/rocprim.hpp"],
        consumer = source("consumer.hip"),
    )
