"""The LLVM that users get and that builds the components: stage 2's, or the prebuilt one."""

load("//bootstrap.star", "CLANG_FLAGS", "GCC_TRIPLE", "TRIPLE", "cxx_runtime")
load("//cmake.star", "package")
load("//libraries.star", "system_libraries")
load("//releases.star", "release_of")
load("//shell.star", "EACH_TARGET", "finish", "merge", "standard_checks")

_HOST = " ".join(CLANG_FLAGS)
_HELLO = source("//checks/hello.cpp")
_TARGETS = source("//checks/llvm_targets.c")

def llvm_meta(stack):
    return {"version": release_of(stack).llvm, "license": "Apache-2.0 WITH LLVM-exception"}

STAGE1_CHECKS = {
    "compiles": f"$out/bin/clang++ {_HOST} -fuse-ld=lld {_HELLO} && ./a.out",
}

_COMPILER_CHECKS = STAGE1_CHECKS | {
    # As hipcc links.
    "compiler-rt": f"$out/bin/clang++ {_HOST} -fuse-ld=lld --rtlib=compiler-rt -unwindlib=libgcc {_HELLO} && ./a.out",
    "compiles-for-gfx": f"""
{EACH_TARGET}
  echo 'kernel void k(global int *x) {{ *x += 1; }}' |
    $out/bin/clang -x cl --target=amdgcn-amd-amdhsa -mcpu=$target -nogpulib - -o kernel
  $out/bin/llvm-readelf --notes kernel | grep -F "amdgcn-amd-amdhsa--$target"
done
""",
}

STAGE2_CHECKS = STAGE1_CHECKS | {
    "llvm-config": f"""
$out/bin/clang -c {_HOST} $($out/bin/llvm-config --cflags) {_TARGETS} -o targets.o
libraries=$($out/bin/llvm-config --link-static --system-libs --libs all)
# A host has zlib and zstd on its linker's path.
$out/bin/clang++ {_HOST} -fuse-ld=lld targets.o $($out/bin/llvm-config --ldflags) -L{cxx_runtime}/lib $libraries
./a.out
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

def llvm(stack, raw, libraries):
    """What a compiler needs of `raw` at run time, which needs `libraries` in turn."""
    major = release_of(stack).major
    programs = " ".join(_programs(major))
    aliases = "\n".join([f"ln -s {name} $out/bin/{alias}" for name, others in _programs(major).items() for alias in others])
    return package(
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
""" + finish(raw, search = ["$ORIGIN/../lib", f"{libraries}/lib"], forget = [raw]),
        },
        checks = standard_checks(compilers_only = ["libLLVM", "libclang"]) | _COMPILER_CHECKS,
    )

STATIC_LLVM = "/build/llvm"

def static_llvm(stack):
    """Shell text that makes STATIC_LLVM: a writable stand-in for the raw LLVM that links statically.

    The shared libraries need a newer libstdc++ than users' programs may have loaded. The
    exported CMake targets name them, so here they are linker scripts that list the archives.
    """
    raw, major = stack.raw_llvm, release_of(stack).major
    return f"rm -rf {STATIC_LLVM}\n" + merge(STATIC_LLVM, [raw]) + f"""
(
  cd {STATIC_LLVM}/lib
  rm -r cmake && cp -r {raw}/lib/cmake . && chmod -R u+w cmake
  for name in LLVM clang-cpp; do
    shared=$(echo lib$name.so.{major}.*)
    rm $shared
    echo "GROUP($(echo $PWD/lib${{name%-cpp}}*.a))" > $shared
  done
  echo 'INPUT(AS_NEEDED({system_libraries}/lib/libz.so {system_libraries}/lib/libzstd.so -lrt -ldl -lpthread))' \\
    >> libLLVM.so.{major}.*
)
"""
