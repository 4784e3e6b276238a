"""What the builds that take hours have in common. A change here costs every user those hours."""

load("toolchain.star", "CLANG_FLAGS", "ENV", "LINKS", "SHELL")

_LAUNCHER = source("batch.py")

def in_batches(size):
    """CMake options that parse each header once for `size` files. See batch.py."""
    return {
        "CMAKE_UNITY_BUILD": "ON",
        "CMAKE_UNITY_BUILD_BATCH_SIZE": str(size),
        "CMAKE_C_COMPILER_LAUNCHER": f"python3;{_LAUNCHER}",
        "CMAKE_CXX_COMPILER_LAUNCHER": f"python3;{_LAUNCHER}",
    }

def by_clang(llvm):
    """CMake options that compile with `llvm`'s clang, against the bootstrap's libraries."""
    host = " ".join(CLANG_FLAGS)
    return {
        "CMAKE_C_COMPILER": f"{llvm}/bin/clang",
        "CMAKE_CXX_COMPILER": f"{llvm}/bin/clang++",
        "CMAKE_AR": f"{llvm}/bin/llvm-ar",
        "CMAKE_RANLIB": f"{llvm}/bin/llvm-ranlib",
        "CMAKE_ASM_FLAGS": host,
        "CMAKE_C_FLAGS": host,
        "CMAKE_CXX_FLAGS": host,
        "CMAKE_C_FLAGS_RELEASE": "-O2 -DNDEBUG -w",
        "CMAKE_CXX_FLAGS_RELEASE": "-O2 -DNDEBUG -w",
    }

def cmake_flags(options):
    return " \\\n  ".join(["'-D%s=%s'" % (key, value.replace("'", "'\\''")) for key, value in options.items()])

def unpack(src, folders):
    """Shell text that puts these top folders of LLVM's source into `source`."""
    members = " ".join([f"'*/{folder}'" for folder in folders])
    return f"""
rm -rf source && mkdir source
if [ -d {src} ]; then
  cp -r --no-preserve=mode {src}/. source
else
  tar -xf {src} -C source --strip-components=1 --no-same-owner --wildcards --no-wildcards-match-slash \\
    --exclude='*/*/test' --exclude='*/*/unittests' \\
    {members}
fi

"""

def long_build(release, name, description, compiler, memory, time, disk, meta = {}, **rest):
    """`disk` is the least that it can take: its source, and its output twice."""
    return derivation(
        name = name,
        shell = SHELL,
        links = LINKS,
        # File times are constant, so ccache must know the compiler by its hash.
        env = ENV | {"CCACHE_COMPILERCHECK": f"string:{compiler}"},
        # Or a new GPU would build it again wherever it has been collected or was never pulled.
        checks_ignore_gfx = True,
        # A later version is part of the build key.
        sandbox = 1,
        resumable = ["build"],
        resources = {"memory": memory, "time": time, "disk": disk},
        meta = release.meta | meta | {"version": release.llvm, "license": "Apache-2.0 WITH LLVM-exception", "description": description},
        **rest
    )
