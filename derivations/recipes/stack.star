"""`stack`: the ROCm packages, with a site's changes."""

load("//bootstrap/v1/stages.star", "FOLDERS", "llvm_stage1", "llvm_stage2")
load("//bootstrap/v1/toolchain.star", "cxx_runtime")
load("//components/index.star", "COMPILED", "RECIPES")
load("//components/llvm/prebuilt.star", "prebuilt", "prebuilt_libraries")
load("//components/llvm/recipe.star", "llvm")
load("//components/openmpi/recipe.star", "REPLACEABLE")
load("//lib/compilers.star", "check_host_gcc")
load("//lib/cuda.star", "capabilities")
load("//lib/llvm.star", "llvm_source")
load("//lib/prefixes.star", "ANY_GFX")
load("//releases/index.star", "DEFAULT", "RELEASES")

OPTIONS = {
    # "mix", or one of AMD's source releases, which are experimental and have not been built yet.
    "rocm": DEFAULT,
    # "source", in two stages, or conda-forge's "prebuilt" one.
    "llvm": "source",
    # The prefix of the GCC whose headers and libraries the compilers use, if not the host's.
    "host_gcc": "",
    # For tuned GEMM kernels: "debian" takes Debian's build of rocBLAS. "on" builds Tensile, and is untried.
    "tensile": "off",
    # NVIDIA compute capabilities to offload to, such as "7.5,8.0".
    "cuda_cc": "",
    # "on" insists on some, and "off" ignores them.
    "cuda": "auto",
    # What `aomp` holds, by AOMP's names, if not the usual ones.
    "components": "",
}

_CHANGEABLE = sorted(["llvm"] + list(COMPILED))

def _check_options(options, rocm):
    if rocm not in RELEASES:
        fail("the option rocm takes %s, not %r" % (", ".join(RELEASES), rocm))
    if options.llvm == "prebuilt" and not RELEASES[rocm].has_prebuilt_llvm:
        fail("AMD's fork of LLVM has no prebuilt form; use --set llvm=source")
    if options.llvm not in ["source", "prebuilt"]:
        fail("the option llvm takes source or prebuilt, not " + repr(options.llvm))
    if options.tensile not in ["off", "debian", "on"]:
        fail("the option tensile takes off, debian or on, not " + repr(options.tensile))
    if options.tensile == "debian" and RELEASES[rocm].needs_tensile:
        fail(f"rocm={rocm} builds Tensile itself; leave out tensile=debian")
    check_host_gcc(options.host_gcc)

def _check_changes(options, rocm, changes):
    for name, change in changes.items():
        if name not in _CHANGEABLE:
            fail("cannot change %r; the components are %s" % (name, ", ".join(_CHANGEABLE)))
        if name not in ["llvm"] + RELEASES[rocm].components:
            fail(f"cannot change {name}, which the stack {rocm} does not have")
        for key in change:
            keys = ["cmake", "patches", "source"] + ([] if name in ["llvm", "flang-compiler"] else ["prepare"])
            keys += REPLACEABLE if name == "openmpi" else []
            if key not in keys:
                fail("a change to %s takes %s, not %r" % (name, ", ".join(keys), key))
            if key in REPLACEABLE and type(change[key]) != "derivation":
                fail(f"the {key} of openmpi is what `external` or `package` returned, not " + repr(change[key]))
        if type(change.get("patches", [])) != "list":
            fail(f"the patches of {name} are a list, such as [source(\"my-fix.patch\")]")
    if "rocblas" in changes and options.tensile == "debian":
        fail("Debian's build of rocblas cannot be changed; use --set tensile=off")
    if "llvm" in changes and options.llvm == "prebuilt":
        fail("the prebuilt LLVM cannot be changed; use --set llvm=source")

def stack(options, changes = {}):
    """The packages by name, for `options`, which has those of OPTIONS.

    changes: for a component's name, a dict with any of these keys.
        patches: files, applied at the top of the source before rstore's own.
        cmake: a dict of CMake's options.
        source: a folder, a tar archive or a zip file.
        prepare: shell text, run after the patches in place of rstore's own patches and edits.
        libfabric, pmix, hwloc, libevent: only for openmpi, an `external` or a package in place of rstore's.
    """

    # A site's file need not declare these.
    rocm, cuda, cuda_cc, components = [getattr(options, name, OPTIONS[name]) for name in ["rocm", "cuda", "cuda_cc", "components"]]
    _check_options(options, rocm)
    _check_changes(options, rocm, changes)
    release = RELEASES[rocm]
    src = llvm_source(release, changes, "llvm", FOLDERS)
    stage1 = llvm_stage1(release = release, src = src, gfx = options.gfx)
    stage2 = llvm_stage2(release = release, src = src, gfx = options.gfx, stage1 = stage1, options = changes.get("llvm", {}).get("cmake", {}))

    # What each recipe gets as `stack`.
    chosen = dict(
        release = release,
        changes = changes,
        gfx = options.gfx,
        sm = [],
        variant = {"llvm": options.llvm} | ({} if rocm == DEFAULT else {"rocm": rocm}),
        host_gcc = options.host_gcc,
        tensile = "on" if release.needs_tensile else options.tensile,
        aomp_components = components,
        raw_llvm = stage2 if options.llvm == "source" else prebuilt,
        llvm_libraries = cxx_runtime if options.llvm == "source" else prebuilt_libraries,
    )
    chosen["llvm"] = llvm(struct(**chosen))

    # Only the prefixes that users install know of NVIDIA's GPUs, so nothing is compiled again.
    sm = capabilities(cuda, cuda_cc)
    for_users = dict(chosen, sm = sm, variant = chosen["variant"] | ({"cuda_cc": ",".join(sm)} if sm else {}))
    shared = struct(for_users = struct(**for_users), **chosen)

    packages = {"llvm-stage1": stage1, "llvm-stage2": stage2, "llvm": shared.llvm}
    for name in release.components:
        if name in ANY_GFX:
            packages[f"{name}-any-gfx"] = ANY_GFX[name](shared.for_users, packages)
        packages[name] = RECIPES[name](shared, packages)
    return packages
