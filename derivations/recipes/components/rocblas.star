load("//components/libraries.star", "library")
load("//releases.star", "release_of")

_TARGETS = [
    "gfx900", "gfx906:xnack-", "gfx908:xnack-", "gfx90a", "gfx942", "gfx1010", "gfx1012", "gfx1030",
    "gfx1100", "gfx1101", "gfx1102", "gfx1150", "gfx1151", "gfx1200", "gfx1201",
]

_TENSILE_TOOLS = conda(
    name = "tensile-tools",
    lock = "../locks/tensile.lock",
    specs = ["joblib", "msgpack-cxx", "msgpack-python", "python=3.12", "pyyaml", "rich"],
)

# Three of its files in four hold no kernel.
_HOST_FIRST = {"CMAKE_CXX_COMPILER_LAUNCHER": "python3;%s" % source("//scripts/host_first.py")}

_SOURCE_GEMM = {"cmake": _HOST_FIRST | {"BUILD_WITH_TENSILE": "OFF"}, "time": "45min"}

_TENSILE = {
    "cmake": _HOST_FIRST | {
        "BUILD_WITH_TENSILE": "ON",
        "BUILD_WITH_HIPBLASLT": "OFF",
        "BUILD_WITH_PIP": "OFF",
        "Tensile_DIR": "/build/source/tensile/Tensile/cmake",
        "Tensile_ROOT": "/build/source/tensile/Tensile",
        "msgpack-cxx_ROOT": f"{_TENSILE_TOOLS}",
    },
    "env": {"PYTHONPATH": f"{_TENSILE_TOOLS}/lib/python3.12/site-packages"},
    "time": "12h",
}

def _unpack_tensile(src):
    # It copies its own files and then overwrites the copies, so they must be writable.
    return f"""
mkdir tensile && tar -xf {src} -C tensile --strip-components=1 --no-same-owner
chmod -R u+w tensile
"""

def gemm_note(tensile):
    if tensile:
        return {"note": "tensile=on is experimental, and had not been built when this rstore was released"}
    return {"note": "rocBLAS is built without Tensile, so its GEMM kernels are untuned"}

def rocblas(p, tensile):
    release = release_of(p["llvm"])
    gemm = _TENSILE | {"prepare": _unpack_tensile(release.sources["tensile"])} if tensile else _SOURCE_GEMM

    # It expects roctracer's headers in the same folder as HIP's.
    env = gemm.get("env", {}) | {"CPATH": "%s/include" % p["roctracer"]}
    return library(
        p,
        "rocblas",
        "BLAS, with Tensile (experimental, not yet built)" if tensile else "BLAS, with untuned GEMM",
        "rocblas.c",
        meta = gemm_note(tensile) | {"spack": "rocblas@" + release.rocm},
        deps = [p["roctracer"]],
        targets = _TARGETS,
        files = ["lib/librocblas.so", "include/rocblas/rocblas.h"],
        **(gemm | {"env": env})
    )
