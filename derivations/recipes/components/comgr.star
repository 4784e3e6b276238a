load("//cmake.star", "cmake_package")
load("//libraries.star", "system_libraries")
load("//llvm/llvm.star", "STATIC_LLVM", "static_llvm")
load("//releases.star", "release_of", "version_of")
load("//shell.star", "AS_ON_A_HOST", "EACH_TARGET", "replace")

_PROGRAM = source("//checks/comgr.c")
_COMPILER = "amd/comgr/src/comgr-compiler.cpp"

_FOR_LLVM_21 = [
    replace(_COMPILER, '#include "comgr-compiler.h"', '#include "comgr-compiler.h"\n#include "llvm/MC/MCInstPrinter.h"'),
    replace(_COMPILER, "std::move(FOut), IP,", "std::move(FOut), std::unique_ptr<MCInstPrinter>(IP),"),
    replace(_COMPILER, ", &DiagOpts", ", DiagOpts"),
    replace(_COMPILER, ", &*DiagOpts", ", *DiagOpts"),
    replace(_COMPILER, "IntrusiveRefCntPtr<DiagnosticOptions>", "std::unique_ptr<DiagnosticOptions>"),
    replace("amd/comgr/src/comgr-cache-bundler-command.cpp", "CompressedOffloadBundle::V3HeaderSize", "32"),
]

# HIP compiles kernels with comgr as a program starts, so a stray variable must not
# lead it to another ROCm's headers or bitcode.
_WITHOUT_VARIABLES = [
    replace("amd/comgr/src/comgr-env.cpp", f'std::getenv("{name}")', "nullptr")
    for name in ["HIP_PATH", "LLVM_PATH", "ROCM_PATH"]
] + [
    replace(_COMPILER, "llvm::sys::fs::exists(DeviceCodeDir)", "false"),
    replace(
        _COMPILER,
        "FakeRocmDir).data());",
        'FakeRocmDir).data()); Args.push_back(Saver.save("--rocm-device-lib-path=" + DeviceLibsDir).data());',
    ),
]

def comgr(stack, device_libs):
    llvm, release = stack.llvm, release_of(stack)
    ignores_variables = "comgr-without-variables" in release.fixes
    wrong = "HIP_DEVICE_LIB_PATH=/tmp ROCM_PATH=/tmp" if ignores_variables else ""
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
        edits = (_FOR_LLVM_21 if "comgr-for-llvm-21" in release.fixes else []) + (_WITHOUT_VARIABLES if ignores_variables else []),
        prepare = static_llvm(stack),
        deps = [system_libraries],
        build_deps = [STATIC_LLVM, device_libs],
        # Its precompiled headers name their sources, which it never reads.
        forget = [stack.raw_llvm],
        options = {"COMGR_DISABLE_SPIRV": "ON"},
        resources = {"memory": "2 GiB"},
        checks = {
            "compiles-for-gfx": AS_ON_A_HOST + f"""
{llvm}/bin/clang -fuse-ld=lld {_PROGRAM} -I$out/include -L$out/lib -Wl,-rpath,$out/lib -lamd_comgr
{EACH_TARGET}
  AMD_COMGR_REDIRECT_LOGS=stderr {wrong} ./a.out $target
done
""",
        },
    )
