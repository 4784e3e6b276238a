"""`rocm-libs`: the SDK with all the libraries."""

load("//components/rocblas/recipe.star", "gemm_note")
load("//lib/prefixes.star", "sdk")
load("//lib/trials.star", "library_trials")

def rocm_libs(stack, packages):
    return sdk(
        stack,
        packages,
        name = "rocm-libs",
        description = "The SDK with all the libraries",
        members = stack.release.sdk + stack.release.libraries,
        meta = gemm_note(stack),
        trials = library_trials(stack.release.libraries),
    )
