"""conda-forge's LLVM of the same version, in place of the two stages."""

_VERSION = "21.1.8"

def _environment(name, only):
    specs = [f"{package}={_VERSION}" for package in ["clangdev", "compiler-rt", "lld", "llvmdev"]]
    return conda(name = name, lock = "prebuilt.lock", specs = specs, only = only)

_LIBRARIES = ["icu", "libgcc", "libiconv", "liblzma", "libstdcxx", "libxml2-16", "libzlib", "zstd"]

prebuilt_libraries = _environment("llvm-prebuilt-libraries", _LIBRARIES)

# Not llvm-openmp, whose omp.h and libomp would shadow ours, nor conda's own sysroot.
prebuilt = _environment("llvm-prebuilt", _LIBRARIES + [
    "clang", "clang-21", "clang-format", "clang-format-21", "clang-tools", "clangdev", "clangxx",
    "compiler-rt21", "compiler-rt21_linux-64", "libclang", "libclang-cpp", "libclang-cpp21.1",
    "libclang13", "libllvm21", "lld", "llvm-tools", "llvm-tools-21", "llvmdev",
])
