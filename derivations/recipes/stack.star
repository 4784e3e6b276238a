"""The stack: which component is built on which."""

load("//aomp.star", "aomp")
load("//bootstrap.star", "cxx_runtime")
load("//compilers.star", "check_host_gcc")
load("//component.star", "rocm_component")
load("//components/comgr.star", "comgr")
load("//components/device_libs.star", "device_libs")
load("//components/flang.star", "flang", "flang_runtime")
load("//components/hip_runtime.star", "hip_runtime", "hipcc")
load("//components/libraries.star", "LIBRARIES")
load("//components/openmp.star", "openmp")
load("//components/rocblas.star", "gemm_note", "rocblas")
load("//components/rocm_cmake.star", "rocm_cmake")
load("//components/rocminfo.star", "rocminfo")
load("//components/rocr.star", "rocr")
load("//cuda.star", "capabilities")
load("//llvm/flang.star", "flang_compiler")
load("//llvm/llvm.star", "STAGE1_CHECKS", "STAGE2_CHECKS", "llvm")
load("//llvm/oracle.star", "oracle")
load("//llvm/prebuilt.star", "prebuilt", "prebuilt_libraries")
load("//llvm/stages.star", "llvm_stage1", "llvm_stage2")
load("//prefixes.star", "build_sdk", "hip", "rocm_llvm", "sdk")
load("//releases.star", "RELEASES")
load("//trials.star", "rocblas_trial")

OPTIONS = {
    # "mix", or one of AMD's source releases, which are experimental and have not been built yet.
    "rocm": "mix",
    # "source", in two stages, or conda-forge's "prebuilt" one.
    "llvm": "source",
    # The prefix of the GCC whose headers and libraries the compilers use, if not the host's.
    "host_gcc": "",
    # "on" gives rocBLAS tuned GEMM kernels. It is experimental, and has not been built yet.
    "tensile": "off",
    # NVIDIA compute capabilities to offload to, such as "7.5,8.0".
    "cuda_cc": "",
    # "on" insists on some, and "off" ignores them.
    "cuda": "auto",
    # What `aomp` holds, by AOMP's names, if not the usual ones.
    "components": "",
}

_CHANGEABLE = ["comgr", "device-libs", "flang-compiler", "flang-runtime", "hip-runtime", "hipcc", "llvm", "openmp", "rocr", "rocblas", "rocminfo"] + list(LIBRARIES)

def _validate(options, rocm, changes):
    if rocm not in RELEASES:
        fail("the option rocm takes %s, not %r" % (", ".join(RELEASES), rocm))
    if rocm != "mix" and options.llvm == "prebuilt":
        fail("AMD's fork of LLVM has no prebuilt form; use --set llvm=source")
    if options.llvm not in ["source", "prebuilt"]:
        fail("the option llvm takes source or prebuilt, not " + repr(options.llvm))
    if options.tensile not in ["on", "off"]:
        fail("the option tensile takes on or off, not " + repr(options.tensile))
    check_host_gcc(options.host_gcc)
    for name, change in changes.items():
        if name not in _CHANGEABLE:
            fail("cannot change %r; the components are %s" % (name, ", ".join(_CHANGEABLE)))
        for key in change:
            keys = ["cmake", "patches", "source"] + ([] if name in ["llvm", "flang-compiler"] else ["prepare"])
            if key not in keys:
                fail("a change to %s takes %s, not %r" % (name, ", ".join(keys), key))
    if "llvm" in changes and options.llvm == "prebuilt":
        fail("the prebuilt LLVM cannot be changed; use --set llvm=source")

def _library(p, name, arguments, change):
    cmake = arguments.get("cmake", {}) | change.get("cmake", {})
    return rocm_component(p, name = name, **(arguments | change | {"cmake": cmake}))

def stack(options, changes = {}):
    """The packages by name. `changes` gives a component another source, patches or CMake options."""
    # A site's file need not declare these.
    rocm, cuda, cuda_cc, components = [getattr(options, name, OPTIONS[name]) for name in ["rocm", "cuda", "cuda_cc", "components"]]
    _validate(options, rocm, changes)
    release = RELEASES[rocm]
    stage1 = llvm_stage1(release, options.gfx, changes.get("llvm", {}), STAGE1_CHECKS)
    stage2 = llvm_stage2(release, stage1, options.gfx, changes.get("llvm", {}), STAGE2_CHECKS)
    raw, libraries = (stage2, cxx_runtime) if options.llvm == "source" else (prebuilt, prebuilt_libraries)
    variant = {"llvm": options.llvm} | ({} if rocm == "mix" else {"rocm": rocm})
    chosen = dict(gfx = options.gfx, variant = variant, host_gcc = options.host_gcc, changes = changes)
    chosen |= dict(llvm = llvm(struct(**chosen), raw, libraries), raw_llvm = raw, sm = [])
    s = struct(**chosen)

    # Only the prefixes that users install know of NVIDIA's GPUs, so nothing is compiled again.
    sm = capabilities(cuda, cuda_cc)
    installed = struct(**dict(chosen, sm = sm, variant = variant | ({"cuda_cc": ",".join(sm)} if sm else {})))

    p = {"llvm-stage1": stage1, "llvm-stage2": stage2, "llvm": s.llvm}
    if rocm == "mix":
        p["llvm-oracle"] = oracle(options.gfx, stage2)
    p["device-libs"] = device_libs(s)
    p["comgr"] = comgr(s, p["device-libs"])
    p["rocr"] = rocr(s, p["device-libs"])
    p["openmp"] = openmp(s, p["rocr"])
    p["hipcc"] = hipcc(s)
    p["hip-runtime"] = hip_runtime(s, p["comgr"], p["rocr"])
    p["rocm-llvm"] = rocm_llvm(installed, p["device-libs"], p["openmp"], p["rocr"])
    if rocm == "mix":
        p["flang-compiler"] = flang_compiler(s)
        p["flang-runtime"] = flang_runtime(s, p["flang-compiler"])
        p["flang"] = flang(installed, p, libraries)
    p["hip"] = hip(s, [p[name] for name in ["device-libs", "comgr", "rocr", "hip-runtime"]], p["hipcc"], p["rocm-llvm"])
    core = [p["rocm-llvm"], p["hip"]]
    if "rocminfo" in release.sources:
        p["rocminfo"] = rocminfo(s, p["rocr"])
        core.append(p["rocminfo"])
    p["rocm"] = sdk(installed, "rocm", "The compiler, the runtime and HIP as one SDK", core, p["hipcc"], p["rocr"])

    p["rocm-cmake"] = rocm_cmake(s)
    runtime = [p[name] for name in ["comgr", "rocr", "hip-runtime", "rocm-cmake"]]
    p["build-sdk"] = build_sdk(s, p["device-libs"], p["openmp"], runtime, p["hipcc"])
    libraries = [name for name in LIBRARIES if name in release.sources]
    for name in libraries:
        p[name] = _library(p, name, LIBRARIES[name](p), changes.get(name, {}))
    tensile = options.tensile == "on" or rocm != "mix"
    p["rocblas"] = _library(p, "rocblas", rocblas(p, tensile), changes.get("rocblas", {}))
    parts = core + [p[name] for name in ["rocm-cmake", "rocblas"] + libraries]
    p["rocm-libs"] = sdk(installed, "rocm-libs", "The SDK with all the libraries", parts, p["hipcc"], p["rocr"], gemm_note(tensile), rocblas_trial())
    p["aomp"] = aomp(installed, p, components)
    for name in changes:
        if name not in p:
            fail(f"cannot change {name}, which the stack {rocm} does not have")
    return p
