"""roctracer and roctx."""

load("//lib/library.star", "library")

def roctracer(stack, packages):
    return library(
        stack,
        packages,
        name = "roctracer",
        description = "Tracing of HIP and HSA calls, and roctx ranges",
        time = "1min",
        compiler = "gcc",
        kernels = False,
        env = {"PYTHONPATH": source("header_parser")},
        files = ["lib/libroctracer64.so", "lib/libroctx64.so", "lib/roctracer/libroctracer_tool.so"],
        consumer = source("consumer.cpp"),
    )
