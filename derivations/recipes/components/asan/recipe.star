"""The address sanitizer's runtimes for host code. Stage 2 has none, and the prebuilt shared one needs a new libstdc++."""

load("//bootstrap/v1/toolchain.star", "TRIPLE")
load("//lib/checks.star", "AS_ON_A_HOST", "standard_checks")
load("//lib/cmake.star", "cmake_package", "quicker_targets")
load("//lib/llvm.star", "llvm_meta", "runtimes_source")

_OVERFLOW = source("checks/overflow.c")

_OTHER_RUNTIMES = ["BUILTINS", "CRT", "CTX_PROFILE", "GWP_ASAN", "LIBFUZZER", "MEMPROF", "ORC", "PROFILE", "XRAY"]

_UNUSED = ["NoTermination", "NoHooks", "LibcNoHooks", "SymbolizerNoHooks"]

def asan(stack, _packages):
    llvm, resources = stack.llvm, "lib/clang/%d" % stack.release.major
    return cmake_package(
        stack,
        "asan",
        llvm_meta(stack) | {"description": "The address, leak and undefined-behaviour sanitizers for host code"},
        src = runtimes_source(stack.release),
        only = ["cmake", "compiler-rt", "llvm/cmake", "third-party"],
        folder = "compiler-rt",
        options = {"COMPILER_RT_BUILD_" + part: "OFF" for part in _OTHER_RUNTIMES} | {
            "CMAKE_INSTALL_PREFIX": f"$out/{resources}",
            "CMAKE_C_COMPILER_TARGET": TRIPLE,
            "COMPILER_RT_DEFAULT_TARGET_ONLY": "ON",
            "COMPILER_RT_SANITIZERS_TO_BUILD": "asan",
            # Debug information would name the bootstrap.
            "COMPILER_RT_HAS_GLINE_TABLES_ONLY_FLAG": "OFF",
            "COMPILER_RT_HAS_G_FLAG": "OFF",
        },
        quicker = quicker_targets(unused = ["RTSanitizerCommon%s.x86_64" % part for part in _UNUSED]),
        resources = {"time": "35s"},
        checks = {
            # It stands between a program and the host's own libstdc++ and libgcc_s, so it must use those.
            "linkage": standard_checks()["linkage"] + """ 2> said || true
if grep -vE 'needs lib(stdc..|gcc_s).so.[0-9], which is not on' said; then exit 1; fi
""",
            "reports-an-overflow": AS_ON_A_HOST + f"""
{llvm}/bin/clang -fsanitize=address -c {_OVERFLOW} -o overflow.o
{llvm}/bin/clang -fuse-ld=lld overflow.o -L$out/{resources}/lib/linux -Wl,-rpath,$out/{resources}/lib/linux -lclang_rt.asan-x86_64
if ASAN_OPTIONS=symbolize=0 ./a.out 2> report; then exit 1; fi
grep heap-buffer-overflow report
""",
        },
    )
