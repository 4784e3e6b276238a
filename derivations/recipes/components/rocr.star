load("//cmake.star", "cmake_package")
load("//libraries.star", "system_libraries")
load("//llvm/llvm.star", "STATIC_LLVM", "static_llvm")
load("//releases.star", "release_of")
load("//shell.star", "AS_ON_A_HOST", "replace")

_PROGRAM = source("//checks/hsa.c")
_XXD = source("//scripts/xxd")

# LLVM 21 refuses gfx940 and gfx941, but the C++ names their kernels, and gfx942 uses one.
# The kernels of every target are built, so that ROCr is the same for every gfx set.
_RETIRED_TARGETS_AS_GFX942 = [
    replace(
        f"runtime/hsa-runtime/{folder}/CMakeLists.txt",
        "function(gen_kernel_bc TARGET_ID INPUT_FILE OUTPUT_FILE)",
        "function(gen_kernel_bc TARGET_ID INPUT_FILE OUTPUT_FILE)\n" +
        "string(REGEX REPLACE gfx94[01] gfx942 TARGET_ID ${TARGET_ID})",
    )
    for folder in ["core/runtime/blit_shaders", "core/runtime/trap_handler", "image/blit_src"]
]

def rocr(stack, device_libs):
    llvm, release = stack.llvm, release_of(stack)
    return cmake_package(
        stack,
        "rocr",
        {"version": release.rocm, "license": "NCSA", "spack": "hsa-rocr-dev@" + release.rocm, "description": "The HSA runtime, which talks to the driver"},
        src = release.sources["rocr"],
        edits = (_RETIRED_TARGETS_AS_GFX942 if "rocr-retired-targets" in release.fixes else []) + [
            replace(
                "runtime/hsa-runtime/image/blit_src/CMakeLists.txt",
                "-mcode-object-version=4",
                f"-mcode-object-version=4 --rocm-device-lib-path={device_libs}/amdgcn/bitcode",
            ),
        ],
        prepare = static_llvm(stack) + f"install -D {_XXD} bin/xxd",
        deps = [system_libraries],
        build_deps = [STATIC_LLVM],
        options = {"BUILD_SHARED_LIBS": "ON", "LIBC:STRING": "c"},
        checks = {
            "starts": AS_ON_A_HOST + f"""
{llvm}/bin/clang -fuse-ld=lld {_PROGRAM} -I$out/include -L$out/lib -Wl,-rpath,$out/lib -lhsa-runtime64
./a.out
""",
        },
    )
