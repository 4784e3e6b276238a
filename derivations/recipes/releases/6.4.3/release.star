"""AMD's source release 6.4.3. None of it has been downloaded or built."""

load("//lib/release.star", "amd", "release")

_VERSION = "6.4.3"
_WARNING = f"rocm={_VERSION} is experimental, and had not been built when this rstore was released"

_PINS = {
    "clr": ("clr", "aa7c9d9d7da3b5fc944b17ca7c032e8924a8dc327ec79eb8cb7f0c9df6fa76dc"),
    "hip": ("HIP", "3def2459ca9258f04d35d1d3b0173237cea2b963814886bb8af6a0e317718d3d"),
    "hipblas-common": ("hipBLAS-common", "a6a0ad9b12fb104e96d19556e576bb2a8ddb630acf6209f171a61707eed1d6c8"),
    "llvm": ("llvm-project", "7a484b621d568eef000ee8c4d2d46d589e5682b950f1f410ce7215031f1f3ad7"),
    "rocblas": ("rocBLAS", "754dcc88b30468a2293d2406d7fe40f78dc92dd77c193758f937532217ecdad3"),
    "rocm-cmake": ("rocm-cmake", "a2a29d5d5b6fcf01af8a662c2453c8c1bfc647fbcbfcbe86fc87d6af17287d24"),
    "rocminfo": ("rocminfo", "0aa040963daaa2b5ebbec818a2d53c83612912686336160c223fb664dc0ca92b"),
    "rocprim": ("rocPRIM", "b66feed30fe53aa8f2f8902604394c72f156b6517f8e5174d5b9d0b3dfcbb3c1"),
    "rocr": ("ROCR-Runtime", "3b23bed04cbed72304d31d69901eb76afa2099c7ac37f055348dfcda2d25e41a"),
    "roctracer": ("roctracer", "a4378652b3b7141ca3b2743eedada03757383bff88932db8e28d0afd5869b882"),
    "tensile": ("Tensile", "0190bfc7050c6ea73fb20ce4d35a056644e129f792f3b016b079ee6cc237a598"),
}
_SOURCES = {
    name: download(name = f"{name}-{_VERSION}.tar.gz", urls = [amd(repository, _VERSION)], sha256 = sha256)
    for name, (repository, sha256) in _PINS.items()
}

_LIBRARIES = ["hipblas-common", "rocprim", "roctracer", "rocblas"]

RELEASE = release(
    name = _VERSION,
    rocm = _VERSION,
    llvm = "19.0.0",
    sources = _SOURCES | {"amd": _SOURCES["llvm"]},
    patches = {
        "hip-runtime": ["no-perl.patch", "no-hipcc.patch", "opengl-headers-only.patch", "link-with-lld.patch"],
        "openmp": ["headers-in-the-build-folder.patch"],
        "roctracer": ["no-tests.patch", "newer-gcc.patch", "preprocess-with-clang.patch", "static-libatomic.patch"],
    },
    components = [
        "device-libs", "comgr", "rocr", "openmp", "clang-launcher", "hipcc", "hip-runtime", "rocm-cmake", "rocm-core",
        "rocminfo", "rocm-llvm", "hip", "rocm", "build-sdk",
    ] + _LIBRARIES + ["rocm-libs", "aomp"],
    sdk = ["rocm-llvm", "hip", "rocm-cmake", "rocm-core", "rocminfo"],
    libraries = _LIBRARIES,
    lacking_gfx = ["gfx1250", "gfx1251"],
    caveat = _WARNING + ".",
    warning = _WARNING,
    needs_tensile = True,
    comgr_reads_variables = True,
)
