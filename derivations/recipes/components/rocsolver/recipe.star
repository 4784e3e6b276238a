"""rocSOLVER."""

load("//lib/library.star", "in_batches", "math_library")

# Only its headers are used.
_FMT = conda(name = "fmt", lock = "fmt.lock", specs = ["fmt=10"], only = ["fmt"])

def rocsolver(stack, packages):
    return math_library(
        stack,
        packages,
        name = "rocsolver",
        description = "LAPACK's solvers and factorisations",
        license = "BSD-2-Clause",
        deps = [packages[name] for name in ["rocprim", "rocblas", "rocsparse"]],
        brings = [packages["rocblas"]],
        tools = [_FMT],
        # Otherwise it opens whichever rocSPARSE the loader finds.
        phases = {"after_install": "patchelf --add-needed librocsparse.so.1 $out/lib/librocsolver.so.0.*"},
        # Its routines call each other's templates, so a batch also shares their kernels.
        quicker = in_batches("rocsolver", size = 12, alone = ["specialized/", "common/"]),
        time = ("5min", "25min"),
        consumer = source("consumer.c"),
    )
