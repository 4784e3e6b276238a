"""The program rocm-smi and its library."""

load("//lib/library.star", "library")
load("//lib/system_libraries.star", "system_libraries")

def rocm_smi(stack, packages):
    return library(
        stack,
        packages,
        name = "rocm-smi",
        description = "Monitoring and managing GPUs",
        time = "2min",
        compiler = "gcc",
        kernels = False,
        env = {"CPATH": f"{system_libraries}/include:{system_libraries}/include/libdrm"},
        commands = ["rocm-smi --help"],
        consumer = source("consumer.cpp"),
    )
