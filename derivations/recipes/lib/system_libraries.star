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

_yaml = conda(name = "python-yaml", lock = "locks/yaml.lock", specs = ["python=3.12", "pyyaml"], only = ["pyyaml"])

# A folder for PYTHONPATH. The module does without its part in C, so it serves any Python.
PYTHON_YAML = f"{_yaml}/lib/python3.12/site-packages"
