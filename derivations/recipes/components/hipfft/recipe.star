"""hipFFT."""

load("//lib/library.star", "library")
load("//lib/trials.star", "launches")

def hipfft(stack, packages):
    return library(
        stack,
        packages,
        name = "hipfft",
        description = "The portable interface to rocFFT",
        kernels = False,
        deps = [packages["rocfft"]],
        split = True,
        time = "30s",
        files = ["lib/libhipfft.so", "include/hipfft/hipfft.h"],
        consumer = source("consumer.c"),
        # rocFFT compiles this kernel with hiprtc.
        checks = launches("fft", kernel = "fft_rtc_", gfx = stack.gfx),
    )
