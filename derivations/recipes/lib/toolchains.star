"""What a `package` finds in its sandbox: compilers under their usual names, tools and its dependencies."""

load("//bootstrap/v1/toolchain.star", "ENV", "GCC_TRIPLE", "LINKS", "SHELL", "SYSROOT", "cxx_runtime", "gcc", "tools")
load("//lib/cmake.star", "FORGET_GCC")
load("//lib/shell.star", "write")

_COMPILE = source("scripts/compile")

_BACKENDS = ["flit-core", "hatchling", "meson", "meson-python", "poetry-core", "scikit-build-core", "setuptools", "setuptools-scm"]
_FRONT_ENDS = ["python-build", "python-installer", "wheel"]

def _locked(name, only):
    return conda(name = name, lock = "locks/package-tools.lock", specs = _BACKENDS + _FRONT_ENDS + ["python=3.12"], only = only)

# Without a Python of their own, they lie in site-packages/ and add little to a store.
package_tools = _locked("package-tools", _BACKENDS + _FRONT_ENDS + [
    "editables", "packaging", "pathspec", "pluggy", "pyproject-metadata", "pyproject_hooks", "tomlkit",
    "trove-classifiers", "typing_extensions", "vcs_versioning",
])

# Apart from GCC, so that no compiler enters a run-time closure.
gcc_runtime = _locked("gcc-runtime", ["_openmp_mutex", "libgcc", "libgomp"])

# Python takes any prefix that has these for a virtual environment, and so finds a profile's modules.
PYTHON = derivation(
    name = "python",
    shell = SHELL,
    links = LINKS,
    env = ENV,
    phases = {
        "install": f"""
mkdir $out/bin
cat > $out/bin/python3 <<'END'
#!/bin/sh
# Without -B, root would write byte code into the store.
case $0 in /*) __PYVENV_LAUNCHER__=$0 ;; *) __PYVENV_LAUNCHER__=$PWD/$0 ;; esac
export __PYVENV_LAUNCHER__
exec {tools}/bin/python3 -B "$@"
END
chmod +x $out/bin/python3
echo 'home = {tools}/bin' > $out/pyvenv.cfg
""",
    },
)

# Makefiles and scripts name some programs by these paths.
SANDBOX_LINKS = LINKS | {
    f"{folder}/{name}": f"{tools}/bin/{name}"
    for folder in ["/bin", "/usr/bin"]
    for name in ["bash", "cat", "chmod", "cp", "echo", "install", "ln", "mkdir", "mv", "pwd", "python3", "rm", "sed"]
}

def gcc_compiler(link_flags = ""):
    return struct(c = f"{gcc}/bin/{GCC_TRIPLE}-gcc", cxx = f"{gcc}/bin/{GCC_TRIPLE}-g++", flags = [], link_flags = link_flags)

_GCC = gcc_compiler()

def _command(name, line):
    return write(f"bin/{name}", ["#!/bin/sh", f'exec {line} "$@"']) + f"chmod +x bin/{name}\n"

def cxx_runtime_flags(commands):
    """A host's libstdc++ may be older than ours. But two unwinders abort at an exception that leaves a library."""
    return f"-L{commands}/static -static-libstdc++ -Wl,--exclude-libs,libstdc++.a"

def _commands(compiler):
    """`cc` and `c++` for `compiler`, with `gcc`, `g++` and `meson`."""

    def compiling(chosen, program):
        flags = " ".join(chosen.flags + [FORGET_GCC, f"-ffile-prefix-map={tools}=/tools"])
        link_flags = " ".join([cxx_runtime_flags("$out"), chosen.link_flags, "-Wl,--allow-shlib-undefined"])
        return f"{_COMPILE} {program} '{flags}' '{link_flags}'"

    lines = {
        "cc": compiling(compiler, compiler.c),
        "c++": compiling(compiler, compiler.cxx),
        "gcc": compiling(_GCC, _GCC.c),
        "g++": compiling(_GCC, _GCC.cxx),
        "cpp": f"{gcc}/bin/{GCC_TRIPLE}-cpp",
        "meson": f"{tools}/bin/python3 -P -m mesonbuild.mesonmain",
    }
    return derivation(
        name = "build-commands",
        shell = SHELL,
        links = LINKS,
        env = ENV,
        phases = {
            "install": """
cd $out
mkdir bin static
# Libtool names this itself, and so gets past -static-libstdc++.
echo 'INPUT(-l:libstdc++.a)' > static/libstdc++.so
# Only the unwinder is shared, since a host's libgcc may lack the rest.
echo 'GROUP(-l:libgcc.a AS_NEEDED(-l:libgcc_s.so.1))' > static/libgcc_s.so
""" + "".join([_command(name, line) for name, line in lines.items()]),
        },
    )

# conda-forge's takes the prefix to be two folders above a .pc file, which in lib/x86_64-linux-gnu it is not.
_PKG_CONFIG_FOR_EXTERNALS = derivation(
    name = "pkg-config",
    shell = SHELL,
    links = LINKS,
    env = ENV,
    phases = {"install": "cd $out\nmkdir bin\n" + _command("pkg-config", f"{tools}/bin/pkg-config.bin")},
)

def toolchain(*, compiler, compilers, strip, cmake, libraries = [], runtimes = [], prefixes = [], env = {}, attributes = {}, adapt = dict):
    """What `package` builds with.

    compiler: what `cc` and `c++` run. It lies in `compilers`, which no output may name.
    cmake: a function from a package's dependencies, and the flags that link the C++ library, to CMake's options.
    libraries, runtimes: prefixes that are linked like dependencies, and those that are only in run paths.
    prefixes: those that are searched after the dependencies.
    attributes: more arguments of `derivation`.
    adapt: a function from a package's phases to those that are run.
    """
    return struct(
        commands = _commands(compiler),
        compilers = compilers,
        strip = strip,
        cmake = cmake,
        libraries = libraries,
        runtimes = runtimes,
        prefixes = prefixes,
        env = env,
        attributes = attributes,
        adapt = adapt,
    )

def with_theirs(argument, deps):
    """These and their own `deps`, which are already whole: each once, and those that were named first."""
    if type(deps) != "list" or any([type(dep) != "derivation" for dep in deps]):
        fail(f"`{argument}` takes a list of what `package`, `stack`, `conda` or `external` returned, not of names")
    return {str(dep): dep for dep in deps + [below for dep in deps for below in dep.deps]}.values()

def _externals(prefixes):
    return [prefix for prefix in prefixes if getattr(prefix, "external", False)]

def library_folders(prefixes):
    """Externals come last, since the host's folders hold other libraries too."""
    externals = _externals(prefixes)
    return [f"{prefix}/lib" for prefix in prefixes if prefix not in externals] + [folder for one in externals for folder in one.library_folders]

def _gcc_cmake(deps, _runtime_flags):
    return {
        "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
        "CMAKE_INCLUDE_PATH": f"{SYSROOT}/usr/include",
        "CMAKE_LIBRARY_PATH": ";".join(library_folders(deps) + [f"{SYSROOT}/usr/lib64"]),
        # CMake searches beside the programs on PATH, and would link what it was itself built with.
        "CMAKE_IGNORE_PREFIX_PATH": f"{tools};{gcc}",
    }

GCC = toolchain(
    compiler = _GCC,
    compilers = [gcc],
    strip = "strip",
    cmake = _gcc_cmake,
    runtimes = [gcc_runtime, cxx_runtime],
    # File times are constant, so ccache must know the compiler by its hash.
    env = {"CCACHE_COMPILERCHECK": f"string:{gcc}"},
)

def variables(toolchain, deps, build_tools, own):
    """The environment in which a build finds all these. Of a search path, the recipe's `own` comes first."""
    prefixes, folders = deps + toolchain.prefixes, library_folders(deps + toolchain.libraries)

    def below(prefixes, path):
        return [f"{prefix}/{path}" for prefix in prefixes]

    pkg_config = [_PKG_CONFIG_FOR_EXTERNALS] if _externals(deps) else []
    paths = {
        "PATH": below([toolchain.commands] + build_tools + pkg_config, "bin") + [ENV["PATH"], "/build/bin"] + below(prefixes, "bin"),
        "C_INCLUDE_PATH": below(prefixes, "include"),
        "CPLUS_INCLUDE_PATH": below(prefixes, "include"),
        "CMAKE_PREFIX_PATH": [str(prefix) for prefix in prefixes + build_tools],
        "PKG_CONFIG_PATH": below(folders, "pkgconfig") + below(prefixes, "share/pkgconfig"),
        "ACLOCAL_PATH": below(build_tools + deps + [tools], "share/aclocal"),
        "PYTHONPATH": below(build_tools + deps, "lib/python3.12/site-packages") + below([package_tools], "site-packages"),
    }
    joined = {name: ":".join(([str(own[name])] if name in own else []) + path) for name, path in paths.items()}
    link_flags = " ".join([f"-L{folder} -Wl,-rpath,{folder}" for folder in folders])
    return ENV | {
        "CC": "cc",
        "CXX": "c++",
        # In place of its own folder, which holds the tools' libraries.
        "PKG_CONFIG_LIBDIR": "/none",
        "RSTORE_LINK_FLAGS": link_flags,
        # Makefiles run hipcc by its path.
        "HIPCC_LINK_FLAGS_APPEND": cxx_runtime_flags(toolchain.commands) + " " + link_flags,
    } | toolchain.env | own | {name: path for name, path in joined.items() if path}
