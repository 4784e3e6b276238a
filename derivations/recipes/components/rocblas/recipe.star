"""rocBLAS, with its own GEMM kernels or with Tensile's."""

load("//lib/library.star", "in_batches", "math_library")
load("//lib/shell.star", "unpack")
load("tuned.star", "TUNED_TARGETS", "tuned_rocblas")

_TARGETS = [
    "gfx900", "gfx906:xnack-", "gfx908:xnack-", "gfx90a", "gfx942", "gfx1010", "gfx1012", "gfx1030",
    "gfx1100", "gfx1101", "gfx1102", "gfx1150", "gfx1151", "gfx1200", "gfx1201",
]

_TENSILE_TOOLS = conda(
    name = "tensile-tools",
    lock = "tensile.lock",
    specs = ["joblib", "msgpack-cxx", "msgpack-python", "python=3.12", "pyyaml", "rich"],
)

# Three of its files in four hold no kernel. A routine's three forms use the same private names.
_BATCHES = in_batches(
    "rocblas",
    size = 16,
    alone = ["kernels", "rocblas_ostream", "_rot_.*ex"],
    apart = "(_strided)?_batched",
    forget = ["IMPL"],
)

_SOURCE_GEMM = struct(cmake = {"BUILD_WITH_TENSILE": "OFF"}, env = {}, split = True, time = ("4min", "8min"))

_TENSILE = struct(
    cmake = {
        "BUILD_WITH_TENSILE": "ON",
        "BUILD_WITH_HIPBLASLT": "OFF",
        "BUILD_WITH_PIP": "OFF",
        "Tensile_DIR": "/build/source/tensile/Tensile/cmake",
        "Tensile_ROOT": "/build/source/tensile/Tensile",
        "msgpack-cxx_ROOT": f"{_TENSILE_TOOLS}",
    },
    env = {"PYTHONPATH": f"{_TENSILE_TOOLS}/lib/python3.12/site-packages"},
    # Each step would generate Tensile's kernels again.
    split = False,
    time = "12h",
)

def gemm_note(stack):
    if stack.tensile == "on":
        return {"note": "tensile=on is experimental, and had not been built when this rstore was released"}
    if stack.tensile == "debian":
        return {}
    can_tune = all([target.split(":")[0] in TUNED_TARGETS for target in stack.gfx])
    return {"note": "rocBLAS is built without Tensile, so its GEMM kernels are untuned" + ("; --set tensile=debian takes tuned ones" if can_tune else "")}

def rocblas(stack, packages):
    if stack.tensile == "debian":
        return tuned_rocblas(stack, packages)
    release, tensile, roctracer = stack.release, stack.tensile == "on", packages["roctracer"]
    gemm = _TENSILE if tensile else _SOURCE_GEMM
    return math_library(
        stack,
        packages,
        name = "rocblas",
        description = "BLAS, with Tensile (experimental, not yet built)" if tensile else "BLAS, with untuned GEMM",
        meta = gemm_note(stack),
        deps = [roctracer],
        prepare = unpack(release.sources["tensile"], "tensile") if tensile else "",
        cmake = gemm.cmake,
        quicker = {} if tensile else _BATCHES,
        split = gemm.split,
        # It expects roctracer's headers in the same folder as HIP's.
        env = gemm.env | {"CPATH": f"{roctracer}/include"},
        time = gemm.time,
        targets = _TARGETS,
        consumer = source("consumer.c"),
    )
