"""What the components above LLVM take from conda-forge."""

_SPECS = ["elfutils", "libdrm", "libgl-devel", "libnuma", "xorg-libx11", "xorg-xorgproto", "zlib", "zstd"]

# Users' programs load these, so no libstdc++ may lie beside them.
system_libraries = conda(
    name = "system-libraries",
    lock = "locks/libraries.lock",
    specs = _SPECS,
    only = ["elfutils", "libdrm", "libnuma", "libzlib", "zlib", "zstd"],
)

# HIP's graphics interop needs the headers, and opens the libraries at run time.
graphics_headers = conda(
    name = "graphics-headers",
    lock = "locks/libraries.lock",
    specs = _SPECS,
    only = ["libgl-devel", "libglx-devel", "xorg-libx11", "xorg-xorgproto"],
)
