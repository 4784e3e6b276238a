"""ROCr: the HSA runtime."""

load("//lib/checks.star", "AS_ON_A_HOST")
load("//lib/cmake.star", "cmake_package", "quicker_targets")
load("//lib/llvm.star", "STATIC_LLVM", "static_llvm")
load("//lib/shell.star", "replace")
load("//lib/system_libraries.star", "system_libraries")

_PROGRAM = source("checks/hsa.c")
_XXD = source("xxd")

def rocr(stack, packages):
    llvm, release, device_libs = stack.llvm, stack.release, packages["device-libs"]
    return cmake_package(
        stack,
        "rocr",
        {"version": release.rocm, "license": "NCSA", "spack": "hsa-rocr-dev@" + release.rocm, "description": "The HSA runtime, which talks to the driver"},
        src = release.sources["rocr"],
        edits = replace(
            "runtime/hsa-runtime/image/blit_src/CMakeLists.txt",
            "-mcode-object-version=4",
            f"-mcode-object-version=4 --rocm-device-lib-path={device_libs}/amdgcn/bitcode",
        ),
        prepare = static_llvm(stack) + f"install -D {_XXD} bin/xxd",
        deps = [system_libraries],
        build_deps = [STATIC_LLVM],
        options = {"BUILD_SHARED_LIBS": "ON", "LIBC:STRING": "c"},
        quicker = quicker_targets({"hsa-runtime64": ["core/inc/runtime.h"]}, alone = ["addrlib/", "libamdhsacode/", "blit_object", "image_lut"]),
        resources = {"time": "45s"},
        checks = {
            "starts": AS_ON_A_HOST + f"""
{llvm}/bin/clang -fuse-ld=lld {_PROGRAM} -I$out/include -L$out/lib -Wl,-rpath,$out/lib -lhsa-runtime64
./a.out
""",
        },
    )
