"""What build systems read ROCm's version from. AMD's rocm-core is no more than this, and is not to be had."""

load("//bootstrap/v1/toolchain.star", "CLANG_FLAGS")
load("//lib/checks.star", "AS_ON_A_HOST", "standard_checks")
load("//lib/cmake.star", "stack_derivation")

_HEADER = source("rocm_version.h")
_LIBRARY = source("rocm_version.c")
_VERSION = source("checks/version.c")

def rocm_core(stack, packages):
    llvm, version, hip, flags = stack.llvm, stack.release.rocm, packages["hip-runtime"], " ".join(CLANG_FLAGS)
    major, minor, patch = version.split(".")
    return stack_derivation(
        stack,
        "rocm-core",
        {"version": version, "spack": "rocm-core@" + version, "description": "ROCm's version, as a file, a header and a library"},
        phases = {
            "install": f"""
cd $out
mkdir -p .info include/rocm-core lib
echo {version}-0 > .info/version
ln -s version .info/version-dev
sed 's/@MAJOR@/{major}/; s/@MINOR@/{minor}/; s/@PATCH@/{patch}/' {_HEADER} > include/rocm-core/rocm_version.h
ln -s rocm-core/rocm_version.h include
{llvm}/bin/clang {flags} -O2 -s -fuse-ld=lld -shared -fPIC -Iinclude {_LIBRARY} -Wl,--as-needed,-soname,librocm-core.so.1 \\
  -o lib/librocm-core.so.1
ln -s librocm-core.so.1 lib/librocm-core.so
""",
        },
        checks = standard_checks() | {
            "agrees-with-hip": AS_ON_A_HOST + f"""
{llvm}/bin/clang -fuse-ld=lld {_VERSION} -I$out/include -I{hip}/include -L$out/lib -Wl,-rpath,$out/lib -lrocm-core
./a.out
""",
        },
    )
