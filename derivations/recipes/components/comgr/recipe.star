"""comgr: the compiler as a library, with which HIP compiles at run time."""

load("//lib/checks.star", "AS_ON_A_HOST", "EACH_TARGET")
load("//lib/cmake.star", "cmake_package", "quicker_targets")
load("//lib/llvm.star", "STATIC_LLVM", "static_llvm")
load("//lib/release.star", "version_of")
load("//lib/system_libraries.star", "system_libraries")

_PROGRAM = source("checks/comgr.c")

def comgr(stack, packages):
    llvm, release, device_libs = stack.llvm, stack.release, packages["device-libs"]
    wrong = "" if release.comgr_reads_variables else "HIP_DEVICE_LIB_PATH=/tmp ROCM_PATH=/tmp"
    return cmake_package(
        stack,
        "comgr",
        {
            "version": version_of(release, "comgr"),
            "license": "Apache-2.0 WITH LLVM-exception",
            # Spack wants one version for the whole stack.
            "spack": "comgr@" + release.rocm,
            "description": "The compiler as a library",
        },
        src = release.sources["amd"],
        folder = "amd/comgr",
        prepare = static_llvm(stack),
        deps = [system_libraries],
        build_deps = [STATIC_LLVM, device_libs],
        # Its precompiled headers name their sources, which it never reads.
        forget = [stack.raw_llvm],
        options = {"COMGR_DISABLE_SPIRV": "ON"},
        quicker = quicker_targets({"amd_comgr": ["comgr.h", "llvm/Object/ELFObjectFile.h"]}),
        quicker_patches = [source("patches/bytes-as-strings.patch")],
        resources = {"memory": "2 GiB", "time": "30s"},
        checks = {
            "compiles-for-gfx": AS_ON_A_HOST + f"""
{llvm}/bin/clang -fuse-ld=lld {_PROGRAM} -I$out/include -L$out/lib -Wl,-rpath,$out/lib -lamd_comgr
{EACH_TARGET}
  AMD_COMGR_REDIRECT_LOGS=stderr {wrong} ./a.out $target
done
""",
        },
    )
