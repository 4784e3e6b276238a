"""rocBLAS with Tensile's kernels. Tensile's source, which also picks and launches them, is not to be had."""

load("//lib/debian_library.star", "debian_library")
load("//lib/trials.star", "launches")

TUNED_TARGETS = ["gfx900", "gfx906", "gfx908", "gfx90a", "gfx1010", "gfx1030", "gfx1100", "gfx1101", "gfx1102"]

def tuned_rocblas(stack, packages):
    processors = [target.split(":")[0] for target in stack.gfx]
    lacking = [name for name in processors if name not in TUNED_TARGETS]
    if lacking:
        fail("tensile=debian has no kernels for %s, only for %s; leave the option out, or take AMD's build with `rstore init --vendor`" % (", ".join(lacking), ", ".join(TUNED_TARGETS)))
    return debian_library(
        stack,
        packages,
        name = "rocblas",
        description = "BLAS, with tuned GEMM",
        kernels = True,
        deps = [packages["roctracer"]],
        target = "roc::rocblas",
        needs = {"hip": "hip::host"},
        without = [f"*{name}*" for name in TUNED_TARGETS + ["gfx803"] if name not in processors],
        install = "mv usr/lib/*/rocblas/* $out/lib/rocblas",
        time = "3min",
        files = ["lib/librocblas.so", "include/rocblas/rocblas.h"],
        consumer = source("consumer.c"),
        # The library's own kernels are for all of Debian's targets.
        checks = {"code-objects": None} | launches("rocblas", kernel = "Cijk_", gfx = stack.gfx),
    )
