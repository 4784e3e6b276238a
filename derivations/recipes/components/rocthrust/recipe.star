"""rocThrust, which is only headers."""

load("//lib/library.star", "library")

def rocthrust(stack, packages):
    return library(
        stack,
        packages,
        name = "rocthrust",
        description = "Thrust's algorithms on rocPRIM, as headers",
        time = "10s",
        license = "Apache-2.0",
        kernels = False,
        brings = [packages["rocprim"]],
        files = ["include/thrust/device_vector.h"],
        consumer = source("consumer.hip"),
    )
