"""The LLVM that users get and that builds the components: stage 2's, or the prebuilt one."""

load("//bootstrap/v1/toolchain.star", "CLANG_FLAGS", "GCC_TRIPLE", "TRIPLE")
load("//lib/checks.star", "EACH_TARGET", "standard_checks")
load("//lib/cmake.star", "stack_derivation")
load("//lib/llvm.star", "llvm_meta")
load("//lib/release.star", "gfx_refusal")
load("//lib/shell.star", "finish")

_HOST = " ".join(CLANG_FLAGS)
_HELLO = source("//bootstrap/v1/checks/hello.cpp")

_COMPILER_CHECKS = {
    "compiles": f"$out/bin/clang++ {_HOST} -fuse-ld=lld {_HELLO}\n./a.out",
    # As hipcc links.
    "compiler-rt": f"$out/bin/clang++ {_HOST} -fuse-ld=lld --rtlib=compiler-rt -unwindlib=libgcc {_HELLO}\n./a.out",
    "compiles-for-gfx": f"""
{EACH_TARGET}
  echo 'kernel void k(global int *x) {{ *x += 1; }}' |
    $out/bin/clang -x cl --target=amdgcn-amd-amdhsa -mcpu=$target -nogpulib - -o kernel
  $out/bin/llvm-readelf --notes kernel | grep -F "amdgcn-amd-amdhsa--$target"
done
""",
}

def _programs(major):
    """Each program, and its other names."""
    probes = ["amdgpu-arch", "nvptx-arch"]
    return {
        f"clang-{major}": ["clang", "clang++", "clang-cpp"],
        "lld": ["ld.lld"],
        "llvm-ar": ["llvm-ranlib"],
        "llvm-objcopy": ["llvm-strip"],
        "llvm-readobj": ["llvm-readelf"],
        "llvm-symbolizer": ["llvm-addr2line"],
    } | ({"offload-arch": probes} if major >= 21 else {name: [] for name in probes}) | {
        name: []
        for name in [
            "clang-linker-wrapper", "clang-nvlink-wrapper", "clang-offload-bundler", "clang-offload-packager",
            "clang-scan-deps", "llc", "llvm-as", "llvm-cov", "llvm-cxxfilt", "llvm-dis", "llvm-dwarfdump",
            "llvm-extract", "llvm-link", "llvm-mc", "llvm-nm", "llvm-objdump", "llvm-profdata", "llvm-size",
            "llvm-strings", "opt",
        ]
    }

def llvm(stack):
    """What a compiler needs of the raw LLVM at run time."""
    raw, libraries, major = stack.raw_llvm, stack.llvm_libraries, stack.release.major
    programs = " ".join(_programs(major))
    aliases = "\n".join([f"ln -s {name} $out/bin/{alias}" for name, others in _programs(major).items() for alias in others])
    return stack_derivation(
        stack,
        "llvm",
        llvm_meta(stack) | {"description": "clang, lld and the LLVM tools, without ROCm's libraries"},
        phases = {
            "install": f"""
mkdir $out/bin $out/lib
cd {raw}/bin && cp -L {programs} $out/bin
{aliases}
cd {raw}/lib && cp -r libLLVM.so.{major}.* libclang-cpp.so.{major}.* clang $out/lib
chmod -R u+w $out
# The prebuilt one has links to its own OpenMP, and sanitizers that need a new libstdc++.
find $out/lib/clang \\( -type l -o -name '*.so' \\) -delete
# Clang reads the file of its default triple, which in the prebuilt one is conda's.
echo --target={TRIPLE} > $out/bin/{GCC_TRIPLE}.cfg
""" + finish(f"{raw}/bin/llvm-strip", search = ["$ORIGIN/../lib", f"{libraries}/lib"], forget = [raw]),
        },
        checks = standard_checks(compilers_only = ["libLLVM", "libclang"]) | _COMPILER_CHECKS,
        unsupported = gfx_refusal(stack.gfx, stack.release.lacking_gfx, f"LLVM {major} does not compile for"),
    )
