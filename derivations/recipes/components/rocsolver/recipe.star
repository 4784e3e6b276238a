"""rocSOLVER."""

load("//lib/library.star", "in_batches", "library")

# Only its headers are used.
_FMT = conda(name = "fmt", lock = "fmt.lock", specs = ["fmt=10"], only = ["fmt"])

def rocsolver(stack, packages):
    return library(
        stack,
        packages,
        name = "rocsolver",
        description = "LAPACK's solvers and factorisations",
        license = "BSD-2-Clause",
        deps = [packages[name] for name in ["rocprim", "rocblas", "rocsparse"]],
        tools = [_FMT],
        # Otherwise it opens whichever rocSPARSE the loader finds.
        cmake = {"BUILD_WITH_SPARSE": "ON"},
        # Its routines call each other's templates, so a batch also shares their kernels.
        quicker = in_batches("rocsolver", size = 12, alone = ["specialized/", "common/"]),
        split = True,
        time = ("6min", "60min"),
        files = ["lib/librocsolver.so", "include/rocsolver/rocsolver.h"],
        consumer = source("consumer.c"),
    )
