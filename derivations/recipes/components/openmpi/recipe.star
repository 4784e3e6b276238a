"""Open MPI, which takes GPU buffers."""

load("//lib/autotools.star", "LEAN", "autotools")
load("//lib/cmake.star", "changed")
load("//lib/release.star", "version_of")
load("//lib/shell.star", "unpack")
load("//lib/system_libraries.star", "system_libraries")
load("//package.star", "package")

# What a site may give it in place of ours.
REPLACEABLE = ["hwloc", "libevent", "libfabric", "pmix"]

_LICENSE = "BSD-3-Clause-Open-MPI"

_RANKS = source("ranks.c")
_WRAPPER = source("wrapper")

_WITHOUT = [
    # The toolchain has no Fortran, OpenSHMEM needs UCX, and MPI-IO is Open MPI's own.
    "--disable-mpi-fortran", "--disable-oshmem", "--disable-io-romio",
    # With DT_RUNPATH, another module's LD_LIBRARY_PATH would replace a program's libmpi.
    "--disable-wrapper-runpath",
]

_NO_MANUAL = "rm -rf $out/share/doc\n"

_WRAP_COMPILERS = f"""
mkdir -p $out/libexec/openmpi
for name in mpicc mpic++ mpicxx mpiCC; do
  rm $out/bin/$name
  install {_WRAPPER} $out/bin/$name
  ln -s ../../bin/opal_wrapper $out/libexec/openmpi/$name
done
"""

def _with(name, prefix):
    """An external's libraries may lie in lib64, or in a folder below lib."""
    folders = getattr(prefix, "library_folders", [])
    return [f"--with-{name}={prefix}"] + [f"--with-{name}-libdir={folder}" for folder in folders[:1]]

def _on(libraries):
    return [word for name, prefix in libraries.items() for word in _with(name, prefix)]

def _carried(src, name, version, license, folder, args = [], on = {}):
    """A project of Open MPI's `3rd-party`, as a package of its own so that it can be replaced."""
    inner = f"/build/all/3rd-party/{folder}"
    take = f"mkdir source\ntar -C source --strip-components=1 -xf {inner}" if folder.endswith(".tar.gz") else f"mv {inner} source"
    return package(
        name = name,
        source = src,
        build = "configure",
        args = LEAN + _on(on) + args,
        deps = on.values(),
        tools = [autotools],
        phases = {"unpack": unpack(src, "all", signs = ["3rd-party"]) + take, "after_install": _NO_MANUAL},
        time = "2min",
        meta = {"version": version, "license": license},
    )

def _libraries(src, given, libfabric):
    """By the names of configure's options."""
    lean_libevent = ["--disable-openssl", "--disable-samples", "--disable-libevent-regress"]
    base = {
        "libevent": given.get("libevent") or _carried(src, "libevent", "2.1.12", "BSD-3-Clause", "libevent-*.tar.gz", lean_libevent),
        "hwloc": given.get("hwloc") or _carried(src, "hwloc", "2.7.1", "BSD-3-Clause", "hwloc-*.tar.gz"),
    }
    base["pmix"] = given.get("pmix") or _carried(src, "pmix", "5.0.5", _LICENSE, "openpmix", on = base | {"zlib": system_libraries})
    prrte = _carried(src, "prrte", "3.0.8", _LICENSE, "prrte", ["--with-slurm", "--enable-prte-prefix-by-default"], on = base)
    return base | {"prrte": prrte, "ofi": given.get("libfabric") or libfabric}

def openmpi(stack, packages):
    src, hip = stack.release.sources["openmpi"], packages["hip-runtime"]
    chosen = changed(stack, "openmpi", src, "")
    libraries = _libraries(src, stack.changes.get("openmpi", {}), packages["libfabric"])
    return package(
        name = "openmpi",
        source = chosen.source,
        patches = chosen.patches,
        prepare = chosen.edits,
        build = "configure",
        args = LEAN + _on(libraries) + [f"--with-rocm={hip}"] + _WITHOUT,
        deps = libraries.values() + [hip],
        tools = [autotools],
        phases = {"after_install": _NO_MANUAL + _WRAP_COMPILERS},
        files = ["lib/libmpi.so", "bin/mpirun"],
        commands = [
            "ompi_info | grep 'MCA accelerator: rocm'",
            "ompi_info | grep 'MCA mtl: ofi'",
        ],
        checks = {"builds-a-program": f"$out/bin/mpicc {_RANKS} -o ranks"},
        time = "6min",
        meta = {
            "version": version_of(stack.release, "openmpi"),
            "license": _LICENSE,
            "description": "MPI for C and C++, with GPU buffers",
        },
    )
