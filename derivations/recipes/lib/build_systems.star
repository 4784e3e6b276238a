"""How each build system configures, builds and installs, in the project's folder."""

load("//bootstrap/v1/toolchain.star", "tools")
load("//lib/cmake.star", "INSTALL_OPTIONS", "defines")
load("//lib/shell.star", "quote", "words")

_DETECT = source("scripts/detect.py")

# The files that show a project's top folder.
_SIGNS = {
    "cmake": ["CMakeLists.txt"],
    "meson": ["meson.build"],
    "configure": ["configure", "configure.ac"],
    "make": ["GNUmakefile", "makefile", "Makefile"],
    "python": ["pyproject.toml", "setup.py"],
}

BUILD_SYSTEMS = list(_SIGNS)

_NINJA = "ninja -C /build/build"

def _cmake(args, options):
    flags, args = defines(INSTALL_OPTIONS | {"BUILD_SHARED_LIBS": "ON"} | options), words(args)
    return {
        "configure": f"rm -f /build/build/CMakeCache.txt\ncmake -S . -B /build/build -G Ninja {flags} {args}",
        "build": _NINJA,
        "install": "cmake --install /build/build",
    }

def _meson(args, _options):
    # Meson refuses an option that is given both as --NAME and as -DNAME.
    given = [arg.removeprefix("-D").removeprefix("--").split("=")[0].replace("-", "_") for arg in args]
    usual = {"prefix": "$out", "libdir": "lib", "buildtype": "release", "wrap_mode": "nodownload"}
    flags = words(["-D%s=%s" % option for option in usual.items() if option[0] not in given] + args)
    return {
        "configure": f"rm -rf /build/build\nmeson setup /build/build {flags}",
        "build": _NINJA,
        "install": "meson install -C /build/build --no-rebuild",
    }

def _configure(args, _options):
    return {
        "configure": """
if [ ! -e configure ]; then
  if ! command -v autoreconf; then
    echo 'error: the source has no configure; take a release archive, or add autoconf and automake to `tools`'
    exit 1
  fi
  autoreconf -fi
fi
# Those of a build in the user's own folder.
find . -name '*.lo' -delete
chmod +x configure
./configure --prefix=$out """ + words(args),
        "build": "make",
        "install": "make install",
    }

def _make(args, _options):
    make = "make PREFIX=$out prefix=$out " + words(args)
    return {"build": make, "install": make + " install"}

def _python(args, options):
    python = f"{tools}/bin/python3 -P"
    for_cmake = quote(words(["-D%s=%s" % option for option in options.items() if option[0] != "CMAKE_PREFIX_PATH"]))
    settings = words(["-C" + arg for arg in args])
    return {
        "build": f"""
# Setuptools would pack what a build in the user's own folder has left.
rm -rf /build/wheel build/lib build/lib.* build/temp.* build/bdist.*
# Python's own commands would link the libraries that lie beside it.
export LDSHARED='cc -shared' LDCXXSHARED='c++ -shared' CMAKE_ARGS={for_cmake}" $CMAKE_ARGS"
{python} -m build --wheel --no-isolation --skip-dependency-check --outdir /build/wheel {settings}""",
        "install": f"{python} -m installer --no-compile-bytecode --prefix $out /build/wheel/*.whl",
    }

_PHASES = {"cmake": _cmake, "meson": _meson, "configure": _configure, "make": _make, "python": _python}

def signs_of(build):
    return _SIGNS[build] if build else [sign for signs in _SIGNS.values() for sign in signs]

def build_phases(build, args, cmake_options):
    """The phases of one build system. For None they choose as they run, since a source cannot be read before."""
    if build:
        return _PHASES[build](args, cmake_options)
    systems = {name: phases(args, cmake_options) for name, phases in _PHASES.items()}

    def chosen(scripts):
        cases = "".join([f"{name})\n{script}\n;;\n" for name, script in scripts.items() if script])
        return f"system=$(python3 {_DETECT})\ncase $system in\n{cases}esac"

    def scripts(phase, by_ninja = False):
        return {name: phases.get(phase) for name, phases in systems.items() if (phases.get(phase) == _NINJA) == by_ninja}

    # Only Ninja can go on among its own leftovers, so it has a phase to itself.
    ninja = chosen(scripts("build", by_ninja = True))
    return {"ninja": ninja} | {phase: chosen(scripts(phase)) for phase in ["configure", "build", "install"]}
