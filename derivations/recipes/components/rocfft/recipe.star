"""rocFFT. It compiles nearly all its kernels as a plan is made."""

load("//lib/library.star", "math_library")
load("//lib/shell.star", "unpack")

# It hides a copy of its own, which no SQLite in the user's program can replace.
_SQLITE = """
cd /build/sqlite
./configure --disable-tcl
make sqlite3.c
"""

def rocfft(stack, packages):
    return math_library(
        stack,
        packages,
        name = "rocfft",
        description = "Fast Fourier transforms",
        cmake = {"ROCFFT_KERNEL_CACHE_ENABLE": "OFF", "FETCHCONTENT_SOURCE_DIR_SQLITE_LOCAL": "/build/sqlite"},
        phases = {
            "before_configure": unpack(stack.release.sources["sqlite"], "/build/sqlite") + _SQLITE,
            "build": "ninja -C /build/build rocfft rocfft_rtc_helper",
        },
        time = ("7min", "30s"),
        consumer = source("consumer.c"),
    )
