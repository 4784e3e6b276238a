"""`flang` as users get it: the compiler, its runtime and `omp_lib`, tied to `rocm-llvm`."""

load("//bootstrap.star", "GCC_TRIPLE", "SYSROOT", "TRIPLE", "gcc")
load("//cmake.star", "cmake_package", "package")
load("//compilers.star", "flang_settings", "flang_wrapper")
load("//cuda.star", "toolkit")
load("//llvm/llvm.star", "llvm_meta")
load("//releases.star", "release_of")
load("//shell.star", "AS_ON_A_HOST", "finish", "gfx_list", "merge", "offloads", "standard_checks")
load("//trials.star", "fortran_trial")

_SUM = source("//checks/sum.f90")

# A sandbox has no libc and no GCC of its own.
_AMDFLANG = f"$out/bin/amdflang --sysroot={SYSROOT} --gcc-install-dir=$(echo {gcc}/lib/gcc/{GCC_TRIPLE}/*)"

def flang_runtime(stack, compiler):
    llvm, release = stack.llvm, release_of(stack)
    return cmake_package(
        stack,
        "flang-runtime",
        llvm_meta(stack) | {"description": "Fortran's run-time library, and the module omp_lib"},
        src = release.sources["llvm"],
        only = ["cmake", "flang", "flang-rt", "llvm/cmake", "llvm/utils", "openmp", "runtimes", "third-party"],
        folder = "runtimes",
        options = {
            "LLVM_ENABLE_RUNTIMES": "flang-rt",
            "LLVM_DEFAULT_TARGET_TRIPLE": TRIPLE,
            "LLVM_INCLUDE_TESTS": "OFF",
            # So that it can go into shared libraries too.
            "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
            "FLANG_RT_INSTALL_RESOURCE_PATH:STRING": "lib/clang/%d" % release.major,
            "CMAKE_Fortran_COMPILER": f"{compiler}/bin/flang",
            # CMake's own trial would link the library that is being built.
            "CMAKE_Fortran_COMPILER_WORKS": "ON",
        },
        installed = AS_ON_A_HOST + f"""
CC={llvm}/bin/clang CXX={llvm}/bin/clang++ cmake -S /build/source/openmp -B /build/openmp -G Ninja -DLIBOMP_OMPD_SUPPORT=OFF
install -D -m 644 -t include/flang/OpenMP /build/openmp/runtime/src/omp_lib.h
{compiler}/bin/flang -fsyntax-only -module-dir include/flang /build/openmp/runtime/src/omp_lib.F90
""",
    )

def flang(stack, p, libraries):
    """Flang looks around its real place, so it gets a tree of its own, which clashes with no SDK's in a profile."""
    release, compiler, rocr = release_of(stack), p["flang-compiler"], p["rocr"]
    tree = merge("$out/lib/flang", ["%s/lib/llvm" % p["rocm-llvm"], p["flang-runtime"]]) + f"""
cp -r --no-preserve=mode {compiler}/. $out/lib/flang
cd $out/lib/flang/bin && chmod +x flang
""" + flang_settings(stack.host_gcc, p["device-libs"])
    major = release.major
    in_the_prefix = f"""
cd $out && mkdir -p bin include/flang lib/llvm/bin lib/llvm/lib/clang/{major}/include
for name in bin/amdflang lib/llvm/bin/{{,amd}}flang; do ln -s $out/bin/flang $name; done
for folder in include/flang lib/llvm/lib/clang/{major}/include; do
  ln -s $out/lib/flang/include/flang/ISO_Fortran_binding.h $folder
done
""" + flang_wrapper("$out/lib/flang/bin/flang", toolkit if stack.sm else None)
    return package(
        stack,
        "flang",
        llvm_meta(stack) | release.notices | {"description": "The Fortran compiler, amdflang, with OpenMP offload"},
        phases = {
            "install": tree + in_the_prefix + gfx_list(stack.gfx) + fortran_trial(stack.gfx) +
                       finish(stack.llvm, search = ["$ORIGIN/../lib", f"{libraries}/lib"], forget = [stack.raw_llvm]),
        },
        checks = standard_checks() | {
            "fortran-offloads": offloads(stack, rocr, f"{_AMDFLANG} {_SUM}"),
            "links-a-shared-library": f"echo 'subroutine s; print *, 1; end' > s.f90\n{_AMDFLANG} -shared -fPIC s.f90",
        },
    )
