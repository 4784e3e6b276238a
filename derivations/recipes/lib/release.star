"""What a release is made of. Each folder of releases/ holds one, as data."""

load("//bootstrap/v1/toolchain.star", "ENV", "LINKS", "SHELL")
load("//lib/shell.star", "quote", "unpack")

def debian(package, file, sha256, sha1, size = None, also = []):
    """A file from Debian's archive. Mirrors drop superseded files; the snapshots keep them."""
    initial = package[:4] if package.startswith("lib") else package[0]
    return download(
        name = file,
        sha256 = sha256,
        size = size,
        urls = [f"debian:pool/main/{initial}/{package}/{file}"] + also +
               [f"https://snapshot.debian.org/file/{sha1}"],
    )

def amd(repository, version):
    """The URL of one of AMD's release archives."""
    return f"https://github.com/ROCm/{repository}/archive/rocm-{version}.tar.gz"

def project(archive, name):
    """The source of one component, from a repository that holds several in projects/."""
    folder = f"projects/{name}"
    script = unpack(archive, "all", only = [folder]) + "cp -r %s/. $out\n" % quote("all/" + folder)
    return derivation(name = f"{name}-source", shell = SHELL, links = LINKS, env = ENV, phases = {"install": script})

def release(
        *,
        name,
        rocm,
        llvm,
        sources,
        patches,
        components,
        sdk,
        libraries,
        caveat,
        versions = {},
        lacking_options = [],
        lacking_gfx = [],
        lacking_bitcode = [],
        warning = None,
        has_prebuilt_llvm = False,
        needs_tensile = False,
        comgr_reads_variables = False):
    """A release, as the recipes read it.

    name: the version of its prefixes and modules.
    rocm, llvm: the versions of HIP and LLVM. `versions` has a component's where it is not `rocm`.
    lacking_options: those of AMD's clang that this one lacks, and that the compilers are to pass over.
    lacking_gfx, lacking_bitcode: processors that its compiler lacks, and those that only its device libraries do.
    sources: downloads, by the names that the recipes ask for.
    patches: for a component, the files of its `patches` folder to apply, in order.
    components: what it builds above `llvm`, each after those that it needs.
    sdk, libraries: the components that `rocm` holds, and those that `rocm-libs` adds.
    caveat, warning: a line for a module's help, and one shown before a build.
    """
    return struct(
        name = name,
        rocm = rocm,
        llvm = llvm,
        major = int(llvm.split(".")[0]),
        versions = versions,
        lacking_options = lacking_options,
        lacking_gfx = lacking_gfx,
        lacking_bitcode = lacking_bitcode,
        sources = sources,
        patches = {
            component: [source(f"//components/{component}/patches/{file}") for file in files]
            for component, files in patches.items()
        },
        components = components,
        sdk = sdk,
        libraries = libraries,
        notices = {"caveat": caveat},
        meta = {"stack": name} | ({"warning": warning} if warning else {}),
        is_tried = warning == None,
        has_prebuilt_llvm = has_prebuilt_llvm,
        needs_tensile = needs_tensile,
        comgr_reads_variables = comgr_reads_variables,
    )

# Where to get a processor that a release lacks.
_ROUTES = {"gfx1250": "AMD's build has it: `rstore init DIR --vendor 10.2.0 --gfx gfx1250`"}
_NO_ROUTE = "no build of AMD's is known to have it, so add a release whose LLVM does"

def gfx_refusal(gfx, lacking, lack):
    """Why a target is refused, if one is among `lacking`. The words `lack` precede its name."""
    for processor in [target.split(":")[0] for target in gfx]:
        if processor in lacking:
            return f"{lack} {processor}; " + _ROUTES.get(processor, _NO_ROUTE)
    return None

def version_of(release, component):
    return release.versions.get(component, release.rocm)
