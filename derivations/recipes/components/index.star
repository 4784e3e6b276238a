"""Every recipe that a release may name. Each takes the stack, and the packages made before it."""

load("//lib/prefixes.star", "build_sdk", "hip", "rocm", "rocm_llvm")
load("amdsmi/recipe.star", "amdsmi")
load("aomp/recipe.star", "aomp")
load("asan/recipe.star", "asan")
load("clang-launcher/recipe.star", "clang_launcher")
load("comgr/recipe.star", "comgr")
load("device-libs/recipe.star", "device_libs")
load("flang/recipe.star", "flang")
load("flang-compiler/recipe.star", "flang_compiler")
load("flang-runtime/recipe.star", "flang_runtime")
load("gdb/recipe.star", "gdb")
load("gpu-libc/recipe.star", "gpu_libc")
load("hip-runtime/recipe.star", "hip_runtime")
load("hipblas/recipe.star", "hipblas")
load("hipblas-common/recipe.star", "hipblas_common")
load("hipcc/recipe.star", "hipcc")
load("hipcub/recipe.star", "hipcub")
load("hipfft/recipe.star", "hipfft")
load("hipify/recipe.star", "hipify", "hipify_perl")
load("hiprand/recipe.star", "hiprand")
load("hipsolver/recipe.star", "hipsolver")
load("hipsparse/recipe.star", "hipsparse")
load("libfabric/recipe.star", "libfabric")
load("llvm-dev/recipe.star", "llvm_dev", "llvm_dev_files")
load("llvm-oracle/recipe.star", "llvm_oracle")
load("opencl/recipe.star", "opencl")
load("openmp/recipe.star", "openmp")
load("openmpi/recipe.star", "openmpi")
load("rocblas/recipe.star", "rocblas")
load("rocdbgapi/recipe.star", "rocdbgapi")
load("rocfft/recipe.star", "rocfft")
load("rocm-cmake/recipe.star", "rocm_cmake")
load("rocm-core/recipe.star", "rocm_core")
load("rocm-libs/recipe.star", "rocm_libs")
load("rocm-smi/recipe.star", "rocm_smi")
load("rocminfo/recipe.star", "rocminfo")
load("rocprim/recipe.star", "rocprim")
load("rocr/recipe.star", "rocr")
load("rocrand/recipe.star", "rocrand")
load("rocsolver/recipe.star", "rocsolver")
load("rocsparse/recipe.star", "rocsparse")
load("rocthrust/recipe.star", "rocthrust")
load("roctracer/recipe.star", "roctracer")

# Those that are compiled, and that a site can change.
COMPILED = {
    "amdsmi": amdsmi,
    "asan": asan,
    "comgr": comgr,
    "device-libs": device_libs,
    "flang-compiler": flang_compiler,
    "flang-runtime": flang_runtime,
    "gdb": gdb,
    "gpu-libc": gpu_libc,
    "hip-runtime": hip_runtime,
    "hipblas-common": hipblas_common,
    "hipcc": hipcc,
    "hipcub": hipcub,
    "hipfft": hipfft,
    "hipify": hipify,
    "hipsolver": hipsolver,
    "hipsparse": hipsparse,
    "libfabric": libfabric,
    "opencl": opencl,
    "openmp": openmp,
    "openmpi": openmpi,
    "rocblas": rocblas,
    "rocdbgapi": rocdbgapi,
    "rocfft": rocfft,
    "rocm-smi": rocm_smi,
    "rocminfo": rocminfo,
    "rocprim": rocprim,
    "rocr": rocr,
    "rocrand": rocrand,
    "rocsolver": rocsolver,
    "rocsparse": rocsparse,
    "rocthrust": rocthrust,
    "roctracer": roctracer,
}

RECIPES = COMPILED | {
    "aomp": aomp,
    "build-sdk": build_sdk,
    "clang-launcher": clang_launcher,
    "flang": flang,
    "hip": hip,
    "hipblas": hipblas,
    "hipify-perl": hipify_perl,
    "hiprand": hiprand,
    "llvm-dev": llvm_dev,
    "llvm-dev-files": llvm_dev_files,
    "llvm-oracle": llvm_oracle,
    "rocm": rocm,
    "rocm-cmake": rocm_cmake,
    "rocm-core": rocm_core,
    "rocm-libs": rocm_libs,
    "rocm-llvm": rocm_llvm,
}
