"""What is built between LLVM and the SDK: CMake projects, by the stack's own clang."""

load("//bootstrap/v1/toolchain.star", "CLANG_FLAGS", "ENV", "GCC_TRIPLE", "LINKS", "SHELL", "gcc")
load("//lib/checks.star", "by_target", "standard_checks")
load("//lib/shell.star", "apply_patches", "finish", "quote", "unpack")

# Our libraries load into programs that bring the host's libstdc++, which may be older.
_OWN_CXX_RUNTIME = "-static-libstdc++ -static-libgcc -Wl,--exclude-libs,libstdc++.a"

# Preloaded, it saves a tenth of a large file's compile.
_HUGE_PAGES = source("//bootstrap/v1/huge_pages.c")
_QUICKER = source("scripts/quicker.cmake")

FORGET_GCC = f"-ffile-prefix-map={gcc}=/gcc"

INSTALL_OPTIONS = {
    "CMAKE_BUILD_TYPE": "Release",
    "CMAKE_INSTALL_PREFIX": "$out",
    "CMAKE_INSTALL_LIBDIR": "lib",
    "CMAKE_FIND_USE_CMAKE_SYSTEM_PATH": "OFF",
    # Run paths are set after the install, for every project alike.
    "CMAKE_SKIP_INSTALL_RPATH": "ON",
    "BUILD_TESTING": "OFF",
}

def stack_derivation(stack, name, meta, phases, checks, env = {}, resources = {"time": "2s"}, **rest):
    """A derivation in the bootstrap's shell, with the stack's gfx set and variant."""
    return derivation(
        name = name,
        shell = SHELL,
        links = LINKS,
        env = ENV | env,
        phases = phases,
        checks = by_target(checks, stack.gfx),
        resources = resources,
        gfx = stack.gfx,
        variant = stack.variant,
        meta = meta | stack.release.meta,
        **rest
    )

def changed(stack, name, src, edits):
    """A component's source, patches and edits, after the site's change. Its `prepare` replaces ours."""
    change = stack.changes.get(name, {})
    own = [] if "prepare" in change else stack.release.patches.get(name, [])
    return struct(
        source = change.get("source", src),
        patches = change.get("patches", []) + own,
        edits = change.get("prepare", edits),
        cmake = change.get("cmake", {}),
    )

def is_tried(stack, name):
    """Whether a component's source is one that has been built, so that shortcuts are known to hold."""
    return name not in stack.changes and stack.release.is_tried

def quicker_targets(precompiled = {}, alone = [], unused = []):
    """For `cmake_package`'s `quicker`. Unlike batches, this leaves the order of static constructors as it is.

    precompiled: for a CMake target, the headers that are parsed once for all its C++ files.
    alone: patterns of the files that do without them.
    unused: targets that nothing installs or links.
    """
    return {"PRECOMPILED_" + target: ";".join(headers) for target, headers in precompiled.items()} | {
        "CMAKE_PROJECT_TOP_LEVEL_INCLUDES": _QUICKER,
        "PRECOMPILED": ";".join(precompiled),
        "NOT_PRECOMPILED": "|".join(["^$"] + alone),
        "UNUSED_TARGETS": ";".join(unused),
    }

def clang(c, cxx):
    """A compiler, as `compiler_options` takes one."""
    return struct(c = c, cxx = cxx, flags = CLANG_FLAGS, link_flags = "-fuse-ld=lld -Wl,--gc-sections")

def compiler_options(compiler, library_folders, runtime_flags = _OWN_CXX_RUNTIME):
    """CMake options that compile with `compiler`, through ccache."""
    flags = " ".join(compiler.flags + [FORGET_GCC])
    link_flags = " ".join([compiler.link_flags, runtime_flags] + ["-L" + folder for folder in library_folders])
    return {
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
    }

def defines(options):
    return " \\\n  ".join([quote("-D%s=%s" % option) for option in options.items()])

def cmake_package(
        stack,
        name,
        meta,
        *,
        src,
        only = [],
        folder = ".",
        edits = "",
        prepare = "",
        options = {},
        quicker = {},
        quicker_patches = [],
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
    """Builds `folder` of `src`, with the release's patches and the site's change for `name`.

    Of an archive, `only` these folders are unpacked. `edits` is shell text run in the
    source, `prepare` is run before CMake and `installed` after it, in $out. `deps` are
    linked, `opens` are loaded by name at run time, and `build_deps` are only searched by
    CMake. Binaries lose their mentions of `forget`. The options `quicker`, and `quicker_patches`, are
    left out for a site's change.
    """
    llvm, chosen = stack.llvm, changed(stack, name, src, edits)
    libraries = [f"{dep}/lib" for dep in deps]
    compiler = compiler or clang(f"{llvm}/bin/clang", f"{llvm}/bin/clang++")
    prefixes = {"CMAKE_PREFIX_PATH": ";".join([str(prefix) for prefix in deps + opens + build_deps])}
    options, patches = (options | quicker, chosen.patches + quicker_patches) if is_tried(stack, name) else (options, chosen.patches)
    flags = defines(INSTALL_OPTIONS | prefixes | compiler_options(compiler, libraries) | options | chosen.cmake)
    return stack_derivation(
        stack,
        name,
        meta,
        env = {
            # File times are constant, so ccache must know the compiler by its hash.
            "CCACHE_COMPILERCHECK": f"string:{llvm}",
            "CCACHE_SLOPPINESS": ENV["CCACHE_SLOPPINESS"] + ",pch_defines",
            "PATH": ENV["PATH"] + ":/build/bin",
        } | env,
        phases = {
            "unpack": unpack(chosen.source, "source", signs = [f"{folder}/CMakeLists.txt"], only = only) +
                      "cd source\n" + apply_patches(patches) + chosen.edits,
            "configure": f"{prepare}\nrm -f build/CMakeCache.txt\ncmake -S source/{folder} -B build -G Ninja {flags}",
            "build": f"{GCC_TRIPLE}-gcc -O2 -shared -fPIC {_HUGE_PAGES} -o huge_pages.so\nLD_PRELOAD=/build/huge_pages.so ninja -C build",
            "install": f"cmake --install build\ncd $out\n{installed}\n" + finish(
                f"{llvm}/bin/llvm-strip",
                search = ["$out/lib"] + libraries,
                opens = [f"{dep}/lib" for dep in opens],
                forget = forget,
            ),
        },
        resumable = ["build"],
        checks = standard_checks() | checks,
        resources = {"memory": "1 GiB", "time": "10s"} | resources,
        unsupported = unsupported,
    )
