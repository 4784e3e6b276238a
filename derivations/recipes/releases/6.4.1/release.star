"""AMD's source release 6.4.1. None of it has been downloaded or built."""

load("//lib/release.star", "amd", "release")

_VERSION = "6.4.1"
_WARNING = f"rocm={_VERSION} is experimental, and had not been built when this rstore was released"

_PINS = {
    "clr": ("clr", "18ee75a04f6fc55e72f8b3fcad1e0d58eceb2ce0e0696ca76d9b3dfaf4bfd7ff"),
    "hip": ("HIP", "f26f098b08504636c6f4e1da45b162f1df2ce6608eba85606fa7932d8fea960f"),
    "hipblas-common": ("hipBLAS-common", "ba3cb314ceab9183aeac851e536c5d143933986f3099533edd327ffeb4b48e9b"),
    "llvm": ("llvm-project", "460ad28677092b9eb86ffdc49bcb4d01035e32b4f05161d85f90c9fa80239f50"),
    "rocblas": ("rocBLAS", "517950ff6b3715dee8b2bcfbdd3968c65e1910e4b8e353e148574ae08aa6dc73"),
    "rocm-cmake": ("rocm-cmake", "d6dfa862009d593f4d334e0c6da9ac52b228e52bb3b38b53405975f28087ca2f"),
    "rocminfo": ("rocminfo", "eabbe4bfb29152900bbde812c6fffd5555b45842259242d85f29e449c00f3249"),
    "rocprim": ("rocPRIM", "ff84b839bbe07fd2c97771c1b864dac641bfa654a652e75b0e7fed5e3ec5bb7c"),
    "rocr": ("ROCR-Runtime", "f72d100a46a2dd9f4c870cef156604777f1bdb1841df039d14bf37b19814b9da"),
    "roctracer": ("roctracer", "57d61441d95b05b12cd05210a80d81cd1d7a21dab7487680897427dfbdafddca"),
    "tensile": ("Tensile", "f96fe39fbb0d43e39b258b21d66234abf3248f8cfa6954f922618d4bb7d04c74"),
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
