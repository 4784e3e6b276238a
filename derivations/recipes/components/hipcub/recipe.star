"""hipCUB, which is only headers."""

load("//lib/library.star", "library")

def hipcub(stack, packages):
    return library(
        stack,
        packages,
        name = "hipcub",
        description = "CUB's interface on rocPRIM, as headers",
        time = "10s",
        license = "BSD-3-Clause",
        kernels = False,
        brings = [packages["rocprim"]],
        files = ["include/hipcub/hipcub.hpp"],
        consumer = source("consumer.hip"),
    )
