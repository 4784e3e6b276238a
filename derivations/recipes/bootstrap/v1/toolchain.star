"""The toolchain under the toolchain, from conda-forge.

Both LLVM stages are built from exactly this, and a change costs every user hours. So this folder
is frozen and loads nothing from outside: a change is bootstrap/v2.
"""

TRIPLE = "x86_64-unknown-linux-gnu"
GCC_TRIPLE = "x86_64-conda-linux-gnu"

# glibc 2.28 is RHEL 8's, so outputs run there and on anything later.
_COMPILER = ["gxx_impl_linux-64=14", "sysroot_linux-64=2.28", "binutils", "libstdcxx", "zlib", "zstd"]

gcc = conda(name = "bootstrap-gcc", lock = "locks/gcc.lock", specs = _COMPILER)

# Apart from GCC, so that no compiler enters a run-time closure.
cxx_runtime = conda(
    name = "cxx-runtime",
    lock = "locks/gcc.lock",
    specs = _COMPILER,
    only = ["libstdcxx", "libgcc", "libzlib", "zlib", "zstd"],
)

tools = conda(
    name = "bootstrap-tools",
    lock = "locks/tools.lock",
    specs = [
        "bash", "bzip2", "ccache", "cmake<4", "diffutils", "findutils", "gawk", "grep", "gzip",
        "make", "ninja>=1.13", "patch", "patchelf", "pkg-config", "python=3.12", "sed", "tar",
        "xz", "zstd",
        # On glibc 2.28, the `cp` of 9.11 cannot copy a read-only folder.
        "coreutils=9.5",
    ],
)

SHELL = f"{tools}/bin/bash"

SYSROOT = f"{gcc}/{GCC_TRIPLE}/sysroot"

# How a clang finds the bootstrap's libc and libstdc++ in place of a host's.
CLANG_FLAGS = [f"--sysroot={SYSROOT}", f"--gcc-toolchain={gcc}", f"--gcc-triple={GCC_TRIPLE}"]

ENV = {
    "PATH": f"{tools}/bin:{gcc}/bin:/bin",
    # Ninja takes its jobs from rstore, which hands out more as other builds end.
    "MAKEFLAGS": "--jobserver-auth=fifo:/dev/jobserver",
    "PYTHONPYCACHEPREFIX": "/tmp/python",
    "CCACHE_DEPEND": "1",
    "CCACHE_MAXSIZE": "20G",
    # Generated sources are compiled in the instant they are written.
    "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",
}

# As much of a host as programs expect.
LINKS = {
    "/bin/bash": SHELL,
    "/lib64": f"{SYSROOT}/lib64",
    "/usr/bin/env": f"{tools}/bin/env",
    "/usr/lib64": f"{cxx_runtime}/lib",
}
