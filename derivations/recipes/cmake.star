"""One CMake project, built the way that all the components above LLVM are."""

load("//bootstrap.star", "CLANG_FLAGS", "ENV", "LINKS", "SHELL", "gcc")
load("//releases.star", "release_of", "stack_meta")
load("//shell.star", "finish", "quote", "standard_checks", "words")

# Our libraries load into programs that bring the host's libstdc++, which may be older.
_OWN_CXX_RUNTIME = "-static-libstdc++ -static-libgcc -Wl,--exclude-libs,libstdc++.a"

def package(stack, name, meta, phases, checks, env = {}, **rest):
    """A derivation in the bootstrap's shell, with the stack's gfx set and variant."""
    return derivation(
        name = name,
        shell = SHELL,
        links = LINKS,
        env = ENV | env,
        phases = phases,
        checks = checks,
        gfx = stack.gfx,
        variant = stack.variant,
        meta = meta | stack_meta(release_of(stack)),
        **rest
    )

def _unpack(src, only, patches):
    members = words(["*/" + folder for folder in only])
    applied = "".join(["patch -p1 --batch < %s\n" % quote(patch) for patch in patches])
    return f"""
rm -rf source && mkdir source && cd source
if [ -d {src} ]; then
  cp -r {src}/. .
else
  tar -xf {src} --strip-components=1 --no-same-owner --wildcards --no-wildcards-match-slash {members}
fi
chmod -R u+w .
{applied}"""

def clang(c, cxx):
    """A compiler, as `cmake_package` takes one."""
    return struct(c = c, cxx = cxx, flags = CLANG_FLAGS, link_flags = "-fuse-ld=lld -Wl,--gc-sections")

def cmake_package(
        stack,
        name,
        meta,
        src,
        only = [],
        folder = ".",
        edits = [],
        prepare = "",
        options = {},
        deps = [],
        build_deps = [],
        opens = [],
        forget = [],
        installed = "",
        checks = {},
        resources = {},
        compiler = None,
        env = {},
        unsupported = None):
    """Builds `folder` of `src`, by default with the stack's clang.

    Of an archive, `only` these folders are unpacked. `edits` are shell text run in the
    source, `prepare` is run before CMake and `installed` after it, in $out. `deps` are
    linked, `opens` are loaded by name at run time, and `build_deps` are only searched by
    CMake. Binaries lose their mentions of `forget`. The stack's change for `name` comes on top.
    """
    change = stack.changes.get(name, {})
    llvm = stack.llvm
    prefixes = [str(prefix) for prefix in deps + opens + build_deps]
    compiler = compiler or clang(f"{llvm}/bin/clang", f"{llvm}/bin/clang++")
    flags = " ".join(compiler.flags + [f"-ffile-prefix-map={gcc}=/gcc"])
    link_flags = " ".join([compiler.link_flags, _OWN_CXX_RUNTIME] + [f"-L{dep}/lib" for dep in deps])
    options = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_INSTALL_PREFIX": "$out",
        "CMAKE_INSTALL_LIBDIR": "lib",
        "CMAKE_FIND_USE_CMAKE_SYSTEM_PATH": "OFF",
        "CMAKE_PREFIX_PATH": ";".join(prefixes),
        # Run paths are set after the install, for every project alike.
        "CMAKE_SKIP_INSTALL_RPATH": "ON",
        "CMAKE_C_COMPILER": compiler.c,
        "CMAKE_CXX_COMPILER": compiler.cxx,
        "CMAKE_C_COMPILER_LAUNCHER": "ccache",
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CMAKE_ASM_FLAGS": flags,
        "CMAKE_C_FLAGS": flags,
        "CMAKE_CXX_FLAGS": flags,
        "CMAKE_EXE_LINKER_FLAGS": link_flags,
        "CMAKE_SHARED_LINKER_FLAGS": link_flags,
        "CMAKE_MODULE_LINKER_FLAGS": link_flags,
        "BUILD_TESTING": "OFF",
    } | options | change.get("cmake", {})
    defines = " \\\n  ".join([quote("-D%s=%s" % option) for option in options.items()])
    return package(
        stack,
        name,
        meta,
        # File times are constant, so ccache must know the compiler by its hash.
        env = {"CCACHE_COMPILERCHECK": f"string:{llvm}", "PATH": ENV["PATH"] + ":/build/bin"} | env,
        phases = {
            "unpack": _unpack(change.get("source", src), only, change.get("patches", [])) + change.get("prepare", "".join(edits)),
            "configure": f"{prepare}\nrm -f build/CMakeCache.txt\ncmake -S source/{folder} -B build -G Ninja {defines}",
            "build": "ninja -C build",
            "install": f"cmake --install build\ncd $out\n{installed}\n" + finish(
                llvm,
                search = ["$out/lib"] + [f"{dep}/lib" for dep in deps],
                opens = [f"{dep}/lib" for dep in opens],
                forget = forget,
            ),
        },
        resumable = ["build"],
        checks = standard_checks() | checks,
        resources = {"memory": "1 GiB", "time": "15min"} | resources,
        unsupported = unsupported,
    )
