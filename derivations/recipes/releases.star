"""What `--set rocm=` chooses. A release is one table of pins and fixes over the same recipes."""

load(
    "//sources.star",
    "LIBRARY_SOURCES",
    "LLVM_VERSION",
    "amd",
    "amd_llvm_source",
    "clr_source",
    "llvm_source",
    "rocr_source",
    "tensile_source",
)

_MIX = struct(
    # Names each part, so that nobody takes it for one of AMD's version numbers.
    name = "mix-llvm21.1.8-hip6.4.3",
    rocm = "6.4.3",
    llvm = LLVM_VERSION,
    major = 21,
    # Of a component, where that is not `rocm`.
    versions = {
        "comgr": "7.0.2", "device-libs": "7.0.2", "hipblas-common": "7.1.0", "hipcc": "7.0.2", "rocblas": "6.4.4",
        "rocm-cmake": "6.3.2", "rocm-smi": "6.4.1", "rocthrust": "6.4.4", "roctracer": "6.4.1",
    },
    # Without "hip" and "rocm-cmake", Debian's packages stand in.
    sources = LIBRARY_SOURCES | {
        "llvm": llvm_source,
        "amd": amd_llvm_source,
        "rocr": rocr_source,
        "clr": clr_source,
        "tensile": tensile_source,
    },
    fixes = ["comgr-for-llvm-21", "comgr-without-variables", "rocr-retired-targets"],
    notices = {"caveat": "This is upstream LLVM 21.1.8 with parts of ROCm 6.4 and 7.0, not an AMD release."},
    warning = None,
)

_REPOSITORIES = {
    "clr": "clr", "hip": "HIP", "hipblas-common": "hipBLAS-common", "llvm": "llvm-project", "rocblas": "rocBLAS",
    "rocm-cmake": "rocm-cmake", "rocminfo": "rocminfo", "rocprim": "rocPRIM", "rocr": "ROCR-Runtime",
    "roctracer": "roctracer", "tensile": "Tensile",
}

def _from_amd(version, llvm, pins):
    sources = {
        name: download(name = f"{name}-{version}.tar.gz", urls = [amd(_REPOSITORIES[name], version)], sha256 = sha256)
        for name, sha256 in pins.items()
    }
    warning = f"rocm={version} is experimental, and had not been built when this rstore was released"
    return struct(
        name = version,
        rocm = version,
        llvm = llvm,
        major = int(llvm.split(".")[0]),
        versions = {},
        sources = sources | {"amd": sources["llvm"]},
        fixes = [],
        notices = {"caveat": warning + "."},
        warning = warning,
    )

RELEASES = {
    "mix": _MIX,
    "6.4.1": _from_amd("6.4.1", llvm = "19.0.0", pins = {
        "clr": "18ee75a04f6fc55e72f8b3fcad1e0d58eceb2ce0e0696ca76d9b3dfaf4bfd7ff",
        "hip": "f26f098b08504636c6f4e1da45b162f1df2ce6608eba85606fa7932d8fea960f",
        "hipblas-common": "ba3cb314ceab9183aeac851e536c5d143933986f3099533edd327ffeb4b48e9b",
        "llvm": "460ad28677092b9eb86ffdc49bcb4d01035e32b4f05161d85f90c9fa80239f50",
        "rocblas": "517950ff6b3715dee8b2bcfbdd3968c65e1910e4b8e353e148574ae08aa6dc73",
        "rocm-cmake": "d6dfa862009d593f4d334e0c6da9ac52b228e52bb3b38b53405975f28087ca2f",
        "rocminfo": "eabbe4bfb29152900bbde812c6fffd5555b45842259242d85f29e449c00f3249",
        "rocprim": "ff84b839bbe07fd2c97771c1b864dac641bfa654a652e75b0e7fed5e3ec5bb7c",
        "rocr": "f72d100a46a2dd9f4c870cef156604777f1bdb1841df039d14bf37b19814b9da",
        "roctracer": "57d61441d95b05b12cd05210a80d81cd1d7a21dab7487680897427dfbdafddca",
        "tensile": "f96fe39fbb0d43e39b258b21d66234abf3248f8cfa6954f922618d4bb7d04c74",
    }),
    "6.4.3": _from_amd("6.4.3", llvm = "19.0.0", pins = {
        "clr": "aa7c9d9d7da3b5fc944b17ca7c032e8924a8dc327ec79eb8cb7f0c9df6fa76dc",
        "hip": "3def2459ca9258f04d35d1d3b0173237cea2b963814886bb8af6a0e317718d3d",
        "hipblas-common": "a6a0ad9b12fb104e96d19556e576bb2a8ddb630acf6209f171a61707eed1d6c8",
        "llvm": "7a484b621d568eef000ee8c4d2d46d589e5682b950f1f410ce7215031f1f3ad7",
        "rocblas": "754dcc88b30468a2293d2406d7fe40f78dc92dd77c193758f937532217ecdad3",
        "rocm-cmake": "a2a29d5d5b6fcf01af8a662c2453c8c1bfc647fbcbfcbe86fc87d6af17287d24",
        "rocminfo": "0aa040963daaa2b5ebbec818a2d53c83612912686336160c223fb664dc0ca92b",
        "rocprim": "b66feed30fe53aa8f2f8902604394c72f156b6517f8e5174d5b9d0b3dfcbb3c1",
        "rocr": "3b23bed04cbed72304d31d69901eb76afa2099c7ac37f055348dfcda2d25e41a",
        "roctracer": "a4378652b3b7141ca3b2743eedada03757383bff88932db8e28d0afd5869b882",
        "tensile": "0190bfc7050c6ea73fb20ce4d35a056644e129f792f3b016b079ee6cc237a598",
    }),
}

def release_of(stack):
    return RELEASES[stack.variant.get("rocm", "mix")]

def version_of(release, component):
    return release.versions.get(component, release.rocm)

def stack_meta(release):
    return {"stack": release.name} | ({"warning": release.warning} if release.warning else {})
