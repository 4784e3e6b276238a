"""What users install: components merged into prefixes that are laid out like /opt/rocm."""

load("//bootstrap/v1/toolchain.star", "CLANG_FLAGS", "TRIPLE")
load("//lib/checks.star", "AS_ON_A_HOST", "code_objects", "offloads")
load("//lib/cmake.star", "stack_derivation")
load("//lib/compilers.star", "OWN_COPIES", "on_a_host", "tied_clang", "tied_hip")
load("//lib/cuda.star", "toolkit")
load("//lib/llvm.star", "llvm_meta")
load("//lib/shell.star", "describe", "gfx_list", "merge")
load("//lib/site_tools.star", "declarations")
load("//lib/trials.star", "hip_trials", "openmp_trials")

_PROGRAMS = source("checks")

# AMD's fork has its own C library for GPUs, and is built without sanitizers.
_COMPILER_RUNTIMES = ["openmp", "gpu-libc", "asan"]

_HIP_RUNTIMES = ["comgr", "rocr", "hip-runtime"]

def _notices(stack, is_whole = False):
    return stack.release.notices | declarations(version = stack.release.rocm, gfx = stack.gfx, is_whole = is_whole)

def _compiler(stack, packages, **settings):
    major = stack.release.major
    runtimes = [packages[name] for name in _COMPILER_RUNTIMES if name in packages]
    return merge("$out/lib/llvm", [stack.llvm] + runtimes) + merge("$out", [packages["device-libs"]]) + f"""
cd $out
mkdir bin
ln -s lib/llvm llvm
ln -s $out/amdgcn lib/llvm/lib/clang/{major}/lib/amdgcn
ln -s clang lib/llvm/bin/amdclang
ln -s clang++ lib/llvm/bin/amdclang++
ln -s $out/lib/llvm/bin/{{*clang,*clang++,llvm-*,*lld,*-arch}} bin
""" + tied_clang(stack.release, packages["clang-launcher"], **settings) + gfx_list(settings["gfx"]) + OWN_COPIES

def _openmp_checks(stack, packages):
    return {"openmp-offloads": offloads(stack, packages["rocr"], f"$out/bin/amdclang {_PROGRAMS}/sum.c")}

def _host_gcc_checks(host_gcc):
    """Only a check names it, so the compiler is the same whatever GCC lies there."""
    if not host_gcc:
        return {}
    start_files = "lib*/gcc/x86_64*/*/crtbegin.o"
    gcc = external(name = "host_gcc", path = host_gcc, files = [start_files])
    return {"host-gcc-is-there": f"ls {gcc}/{start_files}"}

def _hipcc_checks(stack):
    return {"hipcc-builds-for-gfx": AS_ON_A_HOST + f"$out/bin/hipcc {_PROGRAMS}/sine.hip -o sine\n./sine\n" + code_objects(stack.llvm, "sine")}

def _cmake_checks(stack):
    return {
        "cmake-finds-hip": AS_ON_A_HOST + f"""
cmake -S {_PROGRAMS}/hip_project -B . -G Ninja -DSOURCES={_PROGRAMS} -DCMAKE_PREFIX_PATH=$out \\
  -DCMAKE_CXX_COMPILER=$out/bin/amdclang++ -DCMAKE_HIP_COMPILER=$out/bin/amdclang++ "-DCMAKE_HIP_ARCHITECTURES=${{gfx//,/;}}"
ninja
./host
./sine
""" + code_objects(stack.llvm, "sine"),
    }

def rocm_llvm(stack, packages):
    stack = stack.for_users
    release = stack.release
    compiler = _compiler(stack, packages, gfx = stack.gfx, host = on_a_host(release.major, stack.host_gcc), host_gcc = stack.host_gcc, cuda = toolkit if stack.sm else None)
    return stack_derivation(
        stack,
        "rocm-llvm",
        llvm_meta(stack) | _notices(stack) |
        {"spack": "llvm-amdgpu@" + release.rocm, "description": "The whole compiler: clang, lld, device libraries and OpenMP offload"},
        phases = {"install": compiler + openmp_trials()},
        checks = _openmp_checks(stack, packages) | _host_gcc_checks(stack.host_gcc),
    )

def hip(stack, packages):
    release = stack.release

    # It holds the compiler for hipcc, but leaves the names on PATH and their tests to rocm-llvm.
    compiler = merge("$out", [packages["rocm-llvm"]]) + "rm -r $out/bin/{*clang,*clang++,llvm-*,*lld,*-arch} $out/share/rstore/{tests,programs}\n"
    runtimes = merge("$out", [packages[name] for name in _HIP_RUNTIMES])
    return stack_derivation(
        stack,
        "hip",
        _notices(stack) | {"version": release.rocm, "spack": "hip@" + release.rocm, "description": "HIP: the runtime, hiprtc and hipcc"},
        phases = {"install": compiler + runtimes + tied_hip(packages["hipcc"]) + hip_trials()},
        checks = _hipcc_checks(stack),
    )

def build_sdk(stack, packages):
    """The SDK for sandboxes. It names no gfx target, so a new GPU rebuilds only what holds kernels."""
    compiler = _compiler(stack, packages, gfx = [], host = [f"--target={TRIPLE}", "-fuse-ld=lld"] + CLANG_FLAGS)
    parts = merge("$out", [packages[name] for name in _HIP_RUNTIMES + ["rocm-cmake", "rocm-core"]])
    return stack_derivation(
        stack,
        "build-sdk",
        {"version": stack.release.name, "description": "The compilers and HIP that libraries are built with"},
        phases = {"install": compiler + parts + tied_hip(packages["hipcc"])},
        checks = {},
    )

def sdk(stack, packages, *, name, description, members, meta = {}, trials = "", checks = {}, **rest):
    """One prefix of the packages that `members` names, among them rocm-llvm. Its compilers see all of it."""
    stack, has_hip = stack.for_users, "hip" in members
    release, parts = stack.release, [packages[member] for member in members]
    return stack_derivation(
        stack,
        name,
        _notices(stack, is_whole = has_hip) | {"version": release.name, "description": description} | meta,
        phases = {"install": merge("$out", parts) + OWN_COPIES + (describe(release.rocm) if has_hip else "") + trials},
        checks = _openmp_checks(stack, packages) | (_hipcc_checks(stack) | _cmake_checks(stack) if has_hip else {}) | checks,
        **rest
    )

def rocm(stack, packages):
    return sdk(stack, packages, name = "rocm", description = "The compiler, the runtime and HIP as one SDK", members = stack.release.sdk)
