"""The OpenMP and offload runtimes."""

load("//bootstrap/v1/toolchain.star", "TRIPLE")
load("//lib/checks.star", "AS_ON_A_HOST")
load("//lib/cmake.star", "cmake_package", "quicker_targets")
load("//lib/llvm.star", "STATIC_LLVM", "llvm_meta", "runtimes_source", "static_llvm")
load("//lib/system_libraries.star", "system_libraries")

_OMPT = source("checks/ompt.c")

def openmp(stack, packages):
    llvm, release, rocr = stack.llvm, stack.release, packages["rocr"]
    headers = "lib/clang/%d/include" % release.major
    return cmake_package(
        stack,
        "openmp",
        llvm_meta(stack) | {"description": "The OpenMP and offload runtimes, with OMPT"},
        src = runtimes_source(stack.release),
        only = ["cmake", "libc", "llvm/cmake", "llvm/utils", "offload", "openmp", "runtimes", "third-party"],
        folder = "runtimes",
        prepare = static_llvm(stack),
        deps = [system_libraries],
        # The AMD plugin opens ROCr by bare name, and falls back to the host in silence.
        opens = [rocr],
        build_deps = [STATIC_LLVM],
        options = {
            "LLVM_ENABLE_RUNTIMES": "openmp;offload",
            "PACKAGE_VERSION": release.llvm,
            "LLVM_BINARY_DIR": STATIC_LLVM,
            "LLVM_DEFAULT_TARGET_TRIPLE": TRIPLE,
            "LLVM_ENABLE_PER_TARGET_RUNTIME_DIR": "OFF",
            "LLVM_INCLUDE_TESTS": "OFF",
            "OFFLOAD_INCLUDE_TESTS": "OFF",
            "LIBOMP_OMPD_GDB_SUPPORT": "OFF",
            # Aliases such as libgomp.so would stand in for GCC's in other programs.
            "LIBOMP_INSTALL_ALIASES": "OFF",
            "LIBOMPTARGET_PLUGINS_TO_BUILD": "amdgpu;cuda;host",
            "LIBOMPTARGET_DLOPEN_PLUGINS": "amdgpu;cuda",
        },
        quicker = quicker_targets({
            "omptarget": ["PluginManager.h"],
            "PluginCommon": ["PluginInterface.h"],
            "offload-tblgen": ["llvm/Support/FormatVariadic.h", "llvm/TableGen/Record.h"],
        }, alone = ["KernelLanguage/"]),
        resources = {"time": "70s"},
        checks = {
            # The host stands in as a device, so this needs no GPU.
            "ompt-sees-a-target-region": AS_ON_A_HOST + f"""
{llvm}/bin/clang -fuse-ld=lld -fopenmp -fopenmp-targets={TRIPLE} {_OMPT} -I$out/{headers} -L$out/lib -Wl,-rpath,$out/lib
OMP_TARGET_OFFLOAD=MANDATORY ./a.out
""",
        },
    )
