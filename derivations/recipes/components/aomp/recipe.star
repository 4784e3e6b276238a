"""`aomp`: the OpenMP offload compiler with chosen components, under the names that AOMP gives them."""

load("//lib/options.star", "typed_list")
load("//lib/prefixes.star", "sdk")

# Every selection has this, which holds `project`, `libdevice` and `openmp`.
_CORE = ["rocm-llvm", "rocr"]

def _part(packages = [], source = None):
    """The packages that it adds, or else the `source` that is missing."""
    return struct(packages = packages, source = source)

_FLANG = _part(["flang"], "LLVM's flang, which has replaced the classic one")
_USUAL = {
    # ROCr has taken in the thunk.
    "roct": _part(),
    "rocr": _part(),
    "project": _part(),
    "libdevice": _part(),
    "openmp": _part(),
    "extras": _part(["aomp-extras"], "ROCm/aomp-extras"),
    "pgmath": _FLANG,
    "flang": _FLANG,
    "flang_runtime": _FLANG,
    "comgr": _part(["comgr"]),
    "rocminfo": _part(["rocminfo"], "ROCm/rocminfo"),
}
_ALL = _USUAL | {
    # CLR has merged both with HIP's runtime.
    "vdi": _part(["comgr", "hip"]),
    "hipvdi": _part(["comgr", "hip"]),
    "ocl": _part(["comgr", "opencl"], "the OpenCL runtime of ROCm/clr"),
    "rocdbgapi": _part(["comgr", "rocdbgapi"], "ROCm/ROCdbgapi"),
    "rocgdb": _part(["gdb"], "ROCm/ROCgdb"),
    "roctracer": _part(["comgr", "hip", "roctracer"]),
    "rocprofiler": _part(["rocprofiler"], "ROCm/rocprofiler"),
}

def aomp(stack, packages):
    can_be_had = [name for name, part in _ALL.items() if all([package in packages for package in part.packages])]
    wanted = typed_list(stack.aomp_components) or [name for name in _USUAL if name in can_be_had]
    for name in wanted:
        if name not in _ALL:
            fail("AOMP has no component %r; the option components takes %s" % (name, ", ".join(_ALL)))
    missing = ["%s (%s)" % (name, _ALL[name].source) for name in wanted if name not in can_be_had]
    added = sorted({package: None for name in wanted if name in can_be_had for package in _ALL[name].packages})
    return sdk(
        stack,
        packages,
        name = "aomp",
        description = "An OpenMP offload compiler" + (", with " + ", ".join(added) if added else ""),
        members = _CORE + added,
        unsupported = "this stack has no source for %s; it has %s" % (", ".join(missing), ", ".join(can_be_had)) if missing else None,
    )
