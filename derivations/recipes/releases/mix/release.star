"""The default: a matching set of sources from Debian's archive, not an AMD release."""

load("//lib/release.star", "amd", "debian", "release")

_SOURCES = {
    "llvm": debian(
        "llvm-toolchain-21",
        "llvm-toolchain-21_21.1.8.orig.tar.xz",
        sha256 = "d983d6b6ffce1d413a1910a9fd00f794bb99a5ae4c4e7d23d18a99254640f4eb",
        sha1 = "13ae487b53fbc71ac7fcf73dabaf477256ce9246",
    ),
    # The amd/ folder of AMD's LLVM fork: the device libraries, comgr and hipcc.
    "amd": debian(
        "rocm-llvm",
        "rocm-llvm_7.0.2+dfsg.orig.tar.xz",
        sha256 = "c0abd0b9d526c6f486a0065edf0e2ab749519f4ad3c8dccfcaea3a545651e5f9",
        sha1 = "d3356a84d4889e36348b63a8e16f2b446b7fd2c6",
    ),
    "rocr": debian(
        "rocr-runtime",
        "rocr-runtime_6.4.3+dfsg.orig.tar.xz",
        sha256 = "1a19936c406071cd3e8868ef5263415568327137c96bcbb9452af331a9dfe46f",
        sha1 = "e0fbf61042be8a205dfa0a8249029b118e394dd5",
    ),
    "clr": debian(
        "rocm-hipamd",
        "rocm-hipamd_6.4.3.orig.tar.gz",
        sha256 = "aa7c9d9d7da3b5fc944b17ca7c032e8924a8dc327ec79eb8cb7f0c9df6fa76dc",
        sha1 = "640f31481c400def0800e39e558f7d527cef39ff",
        also = [amd("clr", "6.4.3")],
    ),
    # Only its headers and CMake files are used, in place of AMD's HIP repository.
    "hip-deb": debian(
        "rocm-hipamd",
        "libamdhip64-dev_6.4.3-5_amd64.deb",
        sha256 = "f2a3a542d41883f87a45e2d0554c1c84ccf350c836b9e8b35473dadbc34ced5e",
        sha1 = "179144e35ea3f5e34014ac8f890e49b6bb2c208c",
    ),
    # It is only CMake files, so Debian's package is the source.
    "rocm-cmake-deb": debian(
        "rocm-cmake",
        "rocm-cmake_6.3.2-1_all.deb",
        sha256 = "c9a8f8ab58658a01c9ca011c07a10d1db08252512df12a0e5ee403aeaa31ccd8",
        sha1 = "58355d43e34468fd9b360279e3ba91adef46561f",
    ),
    "tensile": download(
        name = "tensile-6.4.4.tar.gz",
        urls = [amd("Tensile", "6.4.4")],
        sha256 = "48ee6a9b33631625c7613e1fb8872290cb7c70977506c4f8b7ed102f293fdf38",
    ),
    "hipblas-common": debian(
        "hipblas-common",
        "hipblas-common_7.1.0.orig.tar.gz",
        sha256 = "87192df5c0a0177c46217d860e3ce555b22141587a810acf0335863058fe69ab",
        sha1 = "f0f6948669a8c0b2b502669ebf04ead07b489f1d",
    ),
    "hipcub": debian(
        "hipcub",
        "hipcub_6.4.3.orig.tar.gz",
        sha256 = "1246f2d23665e4c4ec58a923d96b35cbfa4079adeda8bac47ba8fad3f85437bf",
        sha1 = "60bc504ee4c755d924381f5785a049aa1d5b58ce",
    ),
    "rocblas": debian(
        "rocblas",
        "rocblas_6.4.4.orig.tar.gz",
        sha256 = "bc374b57579fa8458132f73d9a152517af63b9f411a2176b72829f4a1d6021c1",
        sha1 = "e123a5bc80e3fc1d72d3e445a8fb4ce268b193ff",
        also = [amd("rocBLAS", "6.4.4")],
    ),
    "rocdbgapi": debian(
        "rocdbgapi",
        "rocdbgapi_6.4.3.orig.tar.gz",
        sha256 = "3f0df9d1f350cd6d88ddd41c2e574e4f385c109fcc1524b1de3bd69fce05f5b6",
        sha1 = "2a7e2e39e8504007e3daac6d4b91f767b5632cc2",
    ),
    "rocm-smi": debian(
        "rocm-smi-lib",
        "rocm-smi-lib_6.4.1.orig.tar.gz",
        sha256 = "527eedf3022567efc2720fd5309b9b8471f92f061d24f552c4af91aeda36cd97",
        sha1 = "9cbdb66b0bcbc55d42c48e875e92b2060a1d1997",
    ),
    "rocprim": debian(
        "rocprim",
        "rocprim_6.4.3.orig.tar.gz",
        sha256 = "b66feed30fe53aa8f2f8902604394c72f156b6517f8e5174d5b9d0b3dfcbb3c1",
        sha1 = "9df2fab14a3a415d3f9f22d888d581782ce69aa6",
        also = [amd("rocPRIM", "6.4.3")],
    ),
    "rocrand": debian(
        "rocrand",
        "rocrand_6.4.3.orig.tar.gz",
        sha256 = "6d174b679c1829e1740d8cb2a59bb43b7a34bd42e9234026860762ead90cccf9",
        sha1 = "cbe4e0ec3a9b210fe58de8c32807f6e81f0c270e",
    ),
    "rocthrust": debian(
        "rocthrust",
        "rocthrust_6.4.4.orig.tar.gz",
        sha256 = "38c5dcb42878acff734bae37e7e05e4f02ade8b0e5aaedcb1b257d57b2bbda66",
        sha1 = "2a4c1ce0261ee80e7ebcbd4c87de2316125ac001",
    ),
    "roctracer": debian(
        "roctracer",
        "roctracer_6.4.1.orig.tar.gz",
        sha256 = "57d61441d95b05b12cd05210a80d81cd1d7a21dab7487680897427dfbdafddca",
        sha1 = "8b28425b2102c1c884bae1300e07b2c48f66edd4",
        also = [amd("roctracer", "6.4.1")],
    ),
}

_LIBRARIES = ["hipblas-common", "rocprim", "hipcub", "rocthrust", "rocrand", "roctracer", "rocm-smi", "rocdbgapi", "rocblas"]

RELEASE = release(
    # Names each part, so that nobody takes it for one of AMD's version numbers.
    name = "mix-llvm21.1.8-hip6.4.3",
    rocm = "6.4.3",
    llvm = "21.1.8",
    versions = {
        "comgr": "7.0.2", "device-libs": "7.0.2", "hipblas-common": "7.1.0", "hipcc": "7.0.2", "rocblas": "6.4.4",
        "rocm-cmake": "6.3.2", "rocm-smi": "6.4.1", "rocthrust": "6.4.4", "roctracer": "6.4.1",
    },
    sources = _SOURCES,
    patches = {
        "comgr": ["llvm-21.patch", "ignore-variables.patch"],
        "hip-runtime": ["no-perl.patch", "no-hipcc.patch", "opengl-headers-only.patch", "link-with-lld.patch"],
        "openmp": ["headers-in-the-build-folder.patch"],
        "rocdbgapi": ["newer-gcc.patch"],
        "rocm-smi": ["oam-include-folder.patch"],
        "rocr": ["retired-targets.patch"],
        "rocrand": ["no-tools.patch"],
        "roctracer": ["no-tests.patch", "newer-gcc.patch", "preprocess-with-clang.patch", "static-libatomic.patch"],
    },
    components = [
        "llvm-oracle", "device-libs", "comgr", "rocr", "openmp", "hipcc", "hip-runtime", "rocm-llvm", "hip", "rocm",
        "flang-compiler", "flang-runtime", "flang", "rocm-cmake", "build-sdk",
    ] + _LIBRARIES + ["rocm-libs", "aomp"],
    sdk = ["rocm-llvm", "hip"],
    libraries = ["rocm-cmake"] + _LIBRARIES,
    caveat = "This is upstream LLVM 21.1.8 with parts of ROCm 6.4 and 7.0, not an AMD release.",
    has_prebuilt_llvm = True,
)
