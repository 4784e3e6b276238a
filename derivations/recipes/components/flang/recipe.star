"""`flang` as users get it: the compiler, its runtime and `omp_lib`, tied to `rocm-llvm`."""

load("//bootstrap/v1/toolchain.star", "GCC_TRIPLE", "SYSROOT", "gcc")
load("//lib/checks.star", "offloads", "standard_checks")
load("//lib/cmake.star", "stack_derivation")
load("//lib/compilers.star", "tied_flang")
load("//lib/cuda.star", "toolkit")
load("//lib/llvm.star", "llvm_meta")
load("//lib/shell.star", "finish", "gfx_list", "merge")
load("//lib/trials.star", "fortran_trial")

_SUM = source("checks/sum.f90")

# A sandbox has no libc and no GCC of its own.
_AMDFLANG = f"$out/bin/amdflang --sysroot={SYSROOT} --gcc-install-dir=$(echo {gcc}/lib/gcc/{GCC_TRIPLE}/*)"

def flang(stack, packages):
    """Flang looks around its real place, so it gets a tree of its own, which clashes with no SDK's in a profile."""
    stack = stack.for_users
    llvm, libraries = stack.llvm, stack.llvm_libraries
    release, compiler, rocr = stack.release, packages["flang-compiler"], packages["rocr"]
    tree = merge("$out/lib/flang", ["%s/lib/llvm" % packages["rocm-llvm"], packages["flang-runtime"]]) + f"""
cp -r --no-preserve=mode {compiler}/. $out/lib/flang
chmod +x $out/lib/flang/bin/flang
""" + tied_flang(stack, packages["device-libs"], toolkit if stack.sm else None)
    major = release.major
    in_the_prefix = f"""
cd $out && mkdir -p bin include/flang lib/llvm/bin lib/llvm/lib/clang/{major}/include
for name in bin/amdflang lib/llvm/bin/{{,amd}}flang; do ln -s $out/bin/flang $name; done
for folder in include/flang lib/llvm/lib/clang/{major}/include; do
  ln -s $out/lib/flang/include/flang/ISO_Fortran_binding.h $folder
done
"""
    return stack_derivation(
        stack,
        "flang",
        llvm_meta(stack) | release.notices | {"description": "The Fortran compiler, amdflang, with OpenMP offload"},
        phases = {
            "install": tree + in_the_prefix + gfx_list(stack.gfx) + fortran_trial() +
                       finish(f"{llvm}/bin/llvm-strip", search = ["$ORIGIN/../lib", f"{libraries}/lib"], forget = [stack.raw_llvm]),
        },
        checks = standard_checks() | {
            "fortran-offloads": offloads(stack, rocr, f"{_AMDFLANG} {_SUM}"),
            "links-a-shared-library": f"echo 'subroutine s; print *, 1; end' > s.f90\n{_AMDFLANG} -shared -fPIC s.f90",
        },
    )
