"""The default: a matching set of sources from Debian's archive, not an AMD release."""

load("//lib/release.star", "amd", "debian", "release")

_SOURCES = {
    "llvm": debian(
        "llvm-toolchain-21",
        "llvm-toolchain-21_21.1.8.orig.tar.xz",
        sha256 = "d983d6b6ffce1d413a1910a9fd00f794bb99a5ae4c4e7d23d18a99254640f4eb",
        sha1 = "13ae487b53fbc71ac7fcf73dabaf477256ce9246",
        size = 184897296,
    ),
    # The amd/ folder of AMD's LLVM fork: the device libraries, comgr and hipcc.
    "amd": debian(
        "rocm-llvm",
        "rocm-llvm_7.0.2+dfsg.orig.tar.xz",
        sha256 = "c0abd0b9d526c6f486a0065edf0e2ab749519f4ad3c8dccfcaea3a545651e5f9",
        sha1 = "d3356a84d4889e36348b63a8e16f2b446b7fd2c6",
        size = 325280,
    ),
    "rocr": debian(
        "rocr-runtime",
        "rocr-runtime_6.4.3+dfsg.orig.tar.xz",
        sha256 = "1a19936c406071cd3e8868ef5263415568327137c96bcbb9452af331a9dfe46f",
        sha1 = "e0fbf61042be8a205dfa0a8249029b118e394dd5",
        size = 1082292,
    ),
    "clr": debian(
        "rocm-hipamd",
        "rocm-hipamd_6.4.3.orig.tar.gz",
        sha256 = "aa7c9d9d7da3b5fc944b17ca7c032e8924a8dc327ec79eb8cb7f0c9df6fa76dc",
        sha1 = "640f31481c400def0800e39e558f7d527cef39ff",
        size = 2126045,
        also = [amd("clr", "6.4.3")],
    ),
    # Only its headers and CMake files are used, in place of AMD's HIP repository.
    "hip-deb": debian(
        "rocm-hipamd",
        "libamdhip64-dev_6.4.3-5_amd64.deb",
        sha256 = "f2a3a542d41883f87a45e2d0554c1c84ccf350c836b9e8b35473dadbc34ced5e",
        sha1 = "179144e35ea3f5e34014ac8f890e49b6bb2c208c",
        size = 225668,
    ),
    # It is only CMake files, so Debian's package is the source.
    "rocm-cmake-deb": debian(
        "rocm-cmake",
        "rocm-cmake_6.3.2-1_all.deb",
        sha256 = "c9a8f8ab58658a01c9ca011c07a10d1db08252512df12a0e5ee403aeaa31ccd8",
        sha1 = "58355d43e34468fd9b360279e3ba91adef46561f",
        size = 29512,
    ),
    "tensile": download(
        name = "tensile-6.4.4.tar.gz",
        urls = [amd("Tensile", "6.4.4")],
        sha256 = "48ee6a9b33631625c7613e1fb8872290cb7c70977506c4f8b7ed102f293fdf38",
    ),
    "amdsmi": debian(
        "amdsmi",
        "amdsmi_6.1.2+ds.orig.tar.xz",
        sha256 = "86595b4c9798df966776bf1b32483888f556fd2acb6adff1c639b1946b9b1f95",
        sha1 = "1587cb43569a3fafd2a78cf0958aa10aabc49a35",
        size = 401668,
    ),
    "gdb": debian(
        "gdb",
        "gdb_16.3.orig.tar.xz",
        sha256 = "99c11713693d81d5463733c29333f2c06c358b730c911b2438a849b26ca4b6b6",
        sha1 = "ecf52df6b38ab08776ebe4405f561a8cacfbba31",
        size = 25695968,
    ),
    "hipblas-common": debian(
        "hipblas-common",
        "hipblas-common_7.1.0.orig.tar.gz",
        sha256 = "87192df5c0a0177c46217d860e3ce555b22141587a810acf0335863058fe69ab",
        sha1 = "f0f6948669a8c0b2b502669ebf04ead07b489f1d",
        size = 7101,
    ),
    "hipblas-deb": debian(
        "hipblas",
        "libhipblas2_6.4.4-1_amd64.deb",
        sha256 = "eacf73ea0ab529df209fe4cdca19675fd5513a656f50d6d9cdcb5438a0d5894c",
        sha1 = "bb80f2556e2ff331de45546b52536e9dbc1b10e0",
        size = 161008,
    ),
    "hipblas-dev-deb": debian(
        "hipblas",
        "libhipblas-dev_6.4.4-1_amd64.deb",
        sha256 = "1d5cb2208dc7f4f42d88cb056af7d5158261c65ce79228a960a723023e31658c",
        sha1 = "c8e9733324be1a28be9c929b5f36cf5e0b21e7fa",
        size = 86500,
    ),
    "hipcub": debian(
        "hipcub",
        "hipcub_6.4.3.orig.tar.gz",
        sha256 = "1246f2d23665e4c4ec58a923d96b35cbfa4079adeda8bac47ba8fad3f85437bf",
        sha1 = "60bc504ee4c755d924381f5785a049aa1d5b58ce",
        size = 419173,
    ),
    "hipfft": debian(
        "hipfft",
        "hipfft_6.4.3.orig.tar.gz",
        sha256 = "3850864e40005c2a9ea7aa17680235137837b3eea544a32895639a7be160e631",
        sha1 = "8397b64ee88313ab8932e3c1124b1a1cb0c23db7",
        size = 300245,
    ),
    "hipify": debian(
        "hipify",
        "hipify_7.0.2+dfsg.orig.tar.xz",
        sha256 = "d350941aa667dbf6a680f6cb0298d0e5c4d867e54697f52e551436515e669fc0",
        sha1 = "ecf38001e3b4c20c1456004eebdd7900556a1cf4",
        size = 617612,
    ),
    "hiprand-deb": debian(
        "hiprand",
        "libhiprand1_6.4.3-1_amd64.deb",
        sha256 = "06211886225fe5a7e0bd67c750157993a88967cac6c3a5680e3713729a1bf38d",
        sha1 = "40e8a9f2581afcf50f104ded1fec3c0423405d18",
        size = 9336,
    ),
    "hiprand-dev-deb": debian(
        "hiprand",
        "libhiprand-dev_6.4.3-1_amd64.deb",
        sha256 = "17fe5f043cfecb5a8ee4f0509e3b2b0d2c8a90a34c5d2ba0dc6791d782ce745c",
        sha1 = "c3adbeffcf0ef9a8bd13725f306e5c53b8c83374",
        size = 25032,
    ),
    "hipsolver": debian(
        "hipsolver",
        "hipsolver_6.4.1.orig.tar.gz",
        sha256 = "86ac30d5cf741a254485ed54c7f51e4c9bc9803cda31dab8e86f11b39742b28e",
        sha1 = "112800552136e9346cc6fb294d231267ef6c658a",
        size = 2577495,
    ),
    "hipsparse": debian(
        "hipsparse",
        "hipsparse_6.4.3.orig.tar.gz",
        sha256 = "0ac06136778a25e7d38c69d831d169b85ad370d0ae1cd45deb5f63a43797244e",
        sha1 = "92797d6bec1b88226d95ece6cf5e963b685c6869",
        size = 560457,
    ),
    "libfabric": debian(
        "libfabric",
        "libfabric_2.1.0.orig.tar.xz",
        sha256 = "1a66369772d5bb151737214af1c478993e969cf298e8f9ed369e7a2ab8d8c6df",
        sha1 = "9f87c22b3e5df2a4792110f3a637b692db192696",
        size = 3167432,
    ),
    "openmpi": debian(
        "openmpi",
        "openmpi_5.0.7.orig.tar.xz",
        sha256 = "97f10c04e9b9a1771db3fd005009e4c07afa3ce739f940e41eb0fc7397cb9473",
        sha1 = "ea296e061359b68e88a5b52fc5d79a9abc7cdee6",
        size = 25635992,
    ),
    "rocblas": debian(
        "rocblas",
        "rocblas_6.4.4.orig.tar.gz",
        sha256 = "bc374b57579fa8458132f73d9a152517af63b9f411a2176b72829f4a1d6021c1",
        sha1 = "e123a5bc80e3fc1d72d3e445a8fb4ce268b193ff",
        size = 58793110,
        also = [amd("rocBLAS", "6.4.4")],
    ),
    "rocblas-deb": debian(
        "rocblas",
        "librocblas4_6.4.4-4_amd64.deb",
        sha256 = "05613a07d3fba2feaa8b81a86a22bc142dd4fb6630c44c416883a33bf22a1cdb",
        sha1 = "597d82e5ddaf188846d820924b5061bab0e1c040",
        size = 280155896,
    ),
    "rocblas-dev-deb": debian(
        "rocblas",
        "librocblas-dev_6.4.4-4_amd64.deb",
        sha256 = "b86fdbe87a20759346214cbe961895bd25dea58e2303739de65b71c34eb5b05b",
        sha1 = "ac5183d567779142cbb5049dfddf21abd813e6d1",
        size = 95136,
    ),
    "rocdbgapi": debian(
        "rocdbgapi",
        "rocdbgapi_6.4.3.orig.tar.gz",
        sha256 = "3f0df9d1f350cd6d88ddd41c2e574e4f385c109fcc1524b1de3bd69fce05f5b6",
        sha1 = "2a7e2e39e8504007e3daac6d4b91f767b5632cc2",
        size = 277175,
    ),
    "rocfft": debian(
        "rocfft",
        "rocfft_6.4.3.orig.tar.gz",
        sha256 = "9ccd198ab1ec1b729992d00fbe5f9e3955ed77690974d8bd1b713539b6c21c7e",
        sha1 = "efe5241a0887da8d887eac0083f01d00c9aac101",
        size = 1429076,
    ),
    "rocm-smi": debian(
        "rocm-smi-lib",
        "rocm-smi-lib_6.4.1.orig.tar.gz",
        sha256 = "527eedf3022567efc2720fd5309b9b8471f92f061d24f552c4af91aeda36cd97",
        sha1 = "9cbdb66b0bcbc55d42c48e875e92b2060a1d1997",
        size = 934752,
    ),
    "rocminfo": debian(
        "rocminfo",
        "rocminfo_6.1.2.orig.tar.gz",
        sha256 = "882ebe3db60b6290a81a98e0bac9b8923fbf83966f1706fd24484700b8213bcc",
        sha1 = "5c6369c40fc3eb20a49098b1fc45615cfda5085d",
        size = 17734,
    ),
    "rocprim": debian(
        "rocprim",
        "rocprim_6.4.3.orig.tar.gz",
        sha256 = "b66feed30fe53aa8f2f8902604394c72f156b6517f8e5174d5b9d0b3dfcbb3c1",
        sha1 = "9df2fab14a3a415d3f9f22d888d581782ce69aa6",
        size = 868355,
        also = [amd("rocPRIM", "6.4.3")],
    ),
    "rocrand": debian(
        "rocrand",
        "rocrand_6.4.3.orig.tar.gz",
        sha256 = "6d174b679c1829e1740d8cb2a59bb43b7a34bd42e9234026860762ead90cccf9",
        sha1 = "cbe4e0ec3a9b210fe58de8c32807f6e81f0c270e",
        size = 44916345,
    ),
    "rocsolver": debian(
        "rocsolver",
        "rocsolver_6.4.3.orig.tar.gz",
        sha256 = "6c2c6019eaf49abb30fc54f09b3d755ebcfbbd30d9b71052aa13bb0cbc26d2bb",
        sha1 = "3a0c3aad60bb074b48996f51e7bd11c3c9a4cbbc",
        size = 3151118,
    ),
    "rocsparse": debian(
        "rocsparse",
        "rocsparse_6.4.3.orig.tar.gz",
        sha256 = "fca59e70da33a046be36ea2fe83ba18ea8f0a5c9efd255e0427802ba3a134d0a",
        sha1 = "182e135ad503cd27009c0a881c4ed7dffcbc0cdf",
        size = 1539584,
    ),
    "rocthrust": debian(
        "rocthrust",
        "rocthrust_6.4.4.orig.tar.gz",
        sha256 = "38c5dcb42878acff734bae37e7e05e4f02ade8b0e5aaedcb1b257d57b2bbda66",
        sha1 = "2a4c1ce0261ee80e7ebcbd4c87de2316125ac001",
        size = 1228234,
    ),
    "roctracer": debian(
        "roctracer",
        "roctracer_6.4.1.orig.tar.gz",
        sha256 = "57d61441d95b05b12cd05210a80d81cd1d7a21dab7487680897427dfbdafddca",
        sha1 = "8b28425b2102c1c884bae1300e07b2c48f66edd4",
        size = 398019,
        also = [amd("roctracer", "6.4.1")],
    ),
    "sqlite": debian(
        "sqlite3",
        "sqlite3_3.46.1.orig.tar.xz",
        sha256 = "d0cdd2ece271b29e7ce18095745d892517ee26d0f270065b3a25c2e9eb11639c",
        sha1 = "0a1dee600409dded148a8595d8f8b7b7c6a3c2a9",
        size = 8456776,
    ),
}

# They tune how fast it compiles, or how fast the result runs. One that ends in `=` takes any value.
_ONLY_IN_AMDS_FORK = [
    "-parallel-jobs=", "-famd-opt", "-fno-amd-opt", "--opaque-offload-linker", "--no-opaque-offload-linker",
    "-gheterogeneous-dwarf", "-gheterogeneous-dwarf=", "-gno-heterogeneous-dwarf",
    "-fopenmp-gpu-threads-per-team=", "-fopenmp-runtimelib=", "-fopenmp-target-xteam-reduction-blocksize=",
    "-mllvm -amdgpu-coerce-illegal-types=", "-mllvm -amdgpu-spill-cfi-saved-regs",
] + [
    f"-f{no}openmp-target-{tuning}"
    for no in ["", "no-"]
    for tuning in ["big-jump-loop", "fast", "fast-reduction", "ignore-env-vars", "no-loop", "xteam-reduction"]
]

_LIBRARIES = [
    "hipblas-common", "rocprim", "hipcub", "rocthrust", "rocrand", "hiprand", "roctracer", "rocm-smi", "rocdbgapi",
    "rocblas", "rocsparse", "hipsparse", "rocsolver", "hipsolver", "hipblas", "rocfft", "hipfft",
]

_TOOLS = ["amdsmi", "gdb", "hipify", "llvm-dev", "opencl"]

RELEASE = release(
    # Names each part, so that nobody takes it for one of AMD's version numbers.
    name = "mix-llvm21.1.8-hip6.4.3",
    rocm = "6.4.3",
    llvm = "21.1.8",
    versions = {
        "comgr": "7.0.2", "device-libs": "7.0.2", "hipblas-common": "7.1.0", "hipcc": "7.0.2", "rocblas": "6.4.4",
        "rocm-cmake": "6.3.2", "rocm-smi": "6.4.1", "rocthrust": "6.4.4", "roctracer": "6.4.1",
        "amdsmi": "6.1.2", "gdb": "16.3", "hipify": "7.0.2", "rocminfo": "6.1.2",
        "hipblas": "6.4.4", "hipsolver": "6.4.1", "libfabric": "2.1.0", "openmpi": "5.0.7",
    },
    sources = _SOURCES,
    patches = {
        "amdsmi": ["gpus-only.patch", "only-what-is-installed.patch", "newer-clang.patch", "builds-without-esmi.patch", "newer-python.patch", "cmake-package-version.patch"],
        "comgr": ["llvm-21.patch", "ignore-variables.patch", "generic-targets.patch"],
        "gdb": ["newer-gpus.patch", "precompiled-headers.patch"],
        "gpu-libc": ["no-benchmarks.patch"],
        "hip-runtime": ["no-perl.patch", "no-hipcc.patch", "opengl-headers-only.patch", "link-with-lld.patch", "hiprtc-finds-its-headers.patch"],
        "hipcc": ["openmp-keeps-its-targets.patch"],
        "hipify": ["llvm-21.patch"],
        "hipsparse": ["no-fortran.patch"],
        "opencl": ["../../hip-runtime/patches/opengl-headers-only.patch", "loader-knows-its-runtime.patch"],
        "openmp": ["headers-in-the-build-folder.patch", "printf-needs-the-c-library.patch"],
        "rocblas": ["no-verbose-file.patch"],
        "rocdbgapi": ["newer-gcc.patch"],
        "rocfft": ["tuned-for-every-gpu.patch"],
        "rocm-smi": ["oam-include-folder.patch"],
        "rocr": ["retired-targets.patch"],
        "rocrand": ["no-tools.patch"],
        "roctracer": ["no-tests.patch", "newer-gcc.patch", "preprocess-with-clang.patch", "static-libatomic.patch"],
    },
    components = [
        "llvm-oracle", "device-libs", "comgr", "rocr", "openmp", "gpu-libc", "asan", "clang-launcher", "hipcc",
        "hip-runtime", "rocm-cmake", "rocm-core", "rocminfo", "hipify-perl", "rocm-llvm", "hip", "rocm",
        "flang-compiler", "flang-runtime", "flang", "build-sdk", "llvm-dev-files",
    ] + _LIBRARIES + _TOOLS + ["rocm-libs", "aomp", "libfabric", "openmpi"],
    sdk = ["rocm-llvm", "hip", "rocm-cmake", "rocm-core", "rocminfo", "hipify-perl"],
    libraries = _LIBRARIES + _TOOLS,
    lacking_gfx = ["gfx1251"],
    lacking_bitcode = ["gfx1250"],
    lacking_options = _ONLY_IN_AMDS_FORK,
    caveat = "This is upstream LLVM 21.1.8 with parts of ROCm 6.4 and 7.0, not an AMD release.",
    has_prebuilt_llvm = True,
)
