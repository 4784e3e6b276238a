"""ROCdbgapi."""

load("//lib/library.star", "library")

def rocdbgapi(stack, packages):
    return library(
        stack,
        packages,
        name = "rocdbgapi",
        description = "The interface that debuggers use",
        time = "90s",
        compiler = "gcc",
        kernels = False,
        files = ["lib/librocm-dbgapi.so"],
        consumer = source("consumer.c"),
    )
