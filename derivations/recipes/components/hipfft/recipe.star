"""hipFFT."""

load("//lib/library.star", "math_library")
load("//lib/trials.star", "launches")

def hipfft(stack, packages):
    return math_library(
        stack,
        packages,
        name = "hipfft",
        description = "The portable interface to rocFFT",
        kernels = False,
        deps = [packages["rocfft"]],
        time = "15s",
        consumer = source("consumer.c"),
        # rocFFT compiles this kernel with hiprtc.
        checks = launches("fft", kernel = "fft_rtc_", gfx = stack.gfx),
    )
