"""What a ROCm prefix declares in its `meta`, for modules and for Cray, EasyBuild and Spack.

A line that ends in `if PATH` counts only where the profile holds that path, so one list serves
every SDK, a vendor's too.
"""

_PLAIN = ""
_KERNELS = "{targets}"
_ON_ROCM = " +rocm{targets}"

# Spack's name: the path that shows it to be there, and its variants.
_SPACK = {
    "amdsmi": ("lib/libamd_smi.so", _PLAIN),
    "comgr": ("lib/libamd_comgr.so", _PLAIN),
    "hip": ("lib/libamdhip64.so", _PLAIN),
    "hipblas": ("lib/libhipblas.so", _ON_ROCM),
    "hipblas-common": ("include/hipblas-common", _PLAIN),
    "hipblaslt": ("lib/libhipblaslt.so", _KERNELS),
    "hipcc": ("bin/hipcc", _PLAIN),
    "hipcub": ("include/hipcub", _ON_ROCM),
    "hipfft": ("lib/libhipfft.so", _ON_ROCM),
    "hipfort": ("include/hipfort", _PLAIN),
    "hipify-clang": ("bin/hipify-clang", _PLAIN),
    "hiprand": ("lib/libhiprand.so", _ON_ROCM),
    "hipsolver": ("lib/libhipsolver.so", _ON_ROCM),
    "hipsparse": ("lib/libhipsparse.so", _ON_ROCM),
    "hsa-rocr-dev": ("lib/libhsa-runtime64.so", _PLAIN),
    "llvm-amdgpu": ("bin/amdclang", _PLAIN),
    "miopen-hip": ("lib/libMIOpen.so", _KERNELS),
    "rccl": ("lib/librccl.so", _KERNELS),
    "rocblas": ("lib/librocblas.so", _KERNELS),
    "rocfft": ("lib/librocfft.so", _KERNELS),
    "rocm-cmake": ("share/rocmcmakebuildtools", _PLAIN),
    "rocm-core": ("lib/librocm-core.so", _PLAIN),
    "rocm-dbgapi": ("lib/librocm-dbgapi.so", _PLAIN),
    "rocm-device-libs": ("amdgcn/bitcode", _PLAIN),
    "rocm-gdb": ("bin/rocgdb", _PLAIN),
    "rocm-opencl": ("lib/libamdocl64.so", _PLAIN),
    "rocm-smi-lib": ("lib/librocm_smi64.so", _PLAIN),
    "rocminfo": ("bin/rocminfo", _PLAIN),
    "rocprim": ("include/rocprim", _KERNELS),
    "rocrand": ("lib/librocrand.so", _KERNELS),
    "rocsolver": ("lib/librocsolver.so", _KERNELS),
    "rocsparse": ("lib/librocsparse.so", _KERNELS),
    "rocthrust": ("include/thrust", _KERNELS),
    "roctracer-dev": ("lib/libroctracer64.so", _ON_ROCM),
    "rocwmma": ("include/rocwmma", _KERNELS),
}

# The only target IDs with a feature that Spack takes.
_SPACK_FEATURES = ["gfx900:xnack-", "gfx906:xnack-", "gfx908:xnack-", "gfx90a:xnack-", "gfx90a:xnack+"]

# What easyblocks ask for, beside the names of the CMake packages.
_EASYBUILD = {
    "HIP": "lib/libamdhip64.so",
    "ROCm": "lib/libamdhip64.so",
    "ROCm-LLVM": "bin/amdclang",
    "ROCR-Runtime": "lib/libhsa-runtime64.so",
}

def _spack_target(target):
    processor = target.split(":")[0]
    with_xnack = processor + ":" + target.split(":")[-1]
    return with_xnack if with_xnack in _SPACK_FEATURES else processor

def _spack(version, gfx):
    known = {_spack_target(target): None for target in gfx if "generic" not in target}
    targets = " amdgpu_target=" + ",".join(known.keys()) if known else ""
    lines = [f"{name}@{version}{variants} if {path}" for name, (path, variants) in _SPACK.items()]
    return {
        "spack-externals": "\n".join(lines).replace("{targets}", targets),
        "spack-compilers": "llvm-amdgpu c bin/amdclang\nllvm-amdgpu cxx bin/amdclang++\nllvm-amdgpu fortran bin/amdflang",
    }

def _cray(version):
    headers = " ".join(["-I$prefix/include" + folder for folder in ["", "/hip", "/rocprofiler", "/roctracer"]])
    return {
        # HPE's own module is of no family.
        "cray.conflicts": "rocm",
        "cray.env.CRAY_ROCM_DIR": "$prefix",
        "cray.env.CRAY_ROCM_INCLUDE_OPTS": headers + " -D__HIP_PLATFORM_AMD__",
        "cray.env.CRAY_ROCM_POST_LINK_OPTS": "-L$prefix/lib -Wl,--disable-new-dtags,-rpath,$prefix/lib -lamdhip64",
        "cray.env.CRAY_ROCM_PREFIX": "$prefix",
        "cray.env.CRAY_ROCM_VERSION": version,
        "cray.env.HIP_LIB_PATH": "$prefix/lib",
        "cray.path.CRAY_LD_LIBRARY_PATH": "$prefix/lib",
        "cray.path.LD_LIBRARY_PATH": "$prefix/lib",
        "cray.path.PE_PKGCONFIG_LIBS": "rocm-" + ".".join(version.split(".")[:2]),
        "cray.path.PE_PRODUCT_LIST": "CRAY_ROCM",
    }

def declarations(*, version, gfx, is_whole = False):
    """`version` is a ROCm release such as "6.4.3". A whole SDK holds HIP and a rocm.pc."""
    return {
        "family": "rocm",
        "env.HIP_PATH": "$prefix",
        "env.ROCM_PATH": "$prefix",
        "easybuild": "\n".join([f"{name} {version} if {path}" for name, path in _EASYBUILD.items()]),
    } | _spack(version, gfx) | (_cray(version) if is_whole else {})
