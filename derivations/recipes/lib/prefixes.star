"""What users install: components merged into prefixes that are laid out like /opt/rocm.

The compilers in them carry their own paths, so they work with no ROCm variable set and
with every one set wrongly.
"""

load("//bootstrap/v1/toolchain.star", "CLANG_FLAGS", "TRIPLE")
load("//lib/checks.star", "AS_ON_A_HOST", "code_objects", "offloads")
load("//lib/cmake.star", "stack_derivation")
load("//lib/compilers.star", "clang_settings", "hip_wrapper", "on_a_host")
load("//lib/cuda.star", "toolkit")
load("//lib/llvm.star", "llvm_meta")
load("//lib/shell.star", "describe", "gfx_list", "merge", "quote", "replace")
load("//lib/trials.star", "hip_trial", "openmp_trial")

_PROGRAMS = source("checks")

def _own_copy(path):
    """Replaces links with what they lead to, for files that look around their real place."""
    return f"rm -rf /build/copy && cp -rL --no-preserve=all {path} /build/copy && rm -r {path} && mv /build/copy {path}\n"

def _clang(stack, with_hip, host = None):
    """Shell text that gives $out a clang driver of its own."""
    major = stack.release.major
    drivers = [_own_copy(name) + f"chmod +x {name}\n" for name in [f"clang-{major}", "clang-linker-wrapper"]]
    settings = clang_settings(host or on_a_host(major, stack.host_gcc, with_hip), with_hip, toolkit if stack.sm else None)
    return "cd $out/lib/llvm/bin\n" + "".join(drivers) + settings

def _hipcc(gfx, hipcc, clang_prefix):
    """Shell text that ties hipcc, hipconfig and HIP's CMake files to $out."""
    wrappers = [hip_wrapper(name, f"{hipcc}/bin/{name}", gfx, clang_prefix) for name in ["hipcc", "hipconfig"]]
    return "cd $out && mkdir -p bin\n" + "".join(wrappers) + _own_copy("lib/cmake/hip") + _own_copy("lib/cmake/hip-lang")

def _hip_config(stack):
    config = "lib/cmake/hip/hip-config-amd.cmake"

    # Left alone it asks the machine for its GPUs, and on a login node falls back to gfx906.
    targets = 'if(NOT GPU_TARGETS)\n  set(GPU_TARGETS "%s")\nendif()\nif(FALSE)' % ";".join(stack.gfx)
    return replace(config, "DEFINED ENV{ROCM_PATH}", "FALSE") + replace(config, "if(NOT GPU_TARGETS)", targets)

def _openmp_check(stack, rocr):
    return offloads(stack, rocr, f"$out/bin/amdclang {_PROGRAMS}/sum.c")

def _hipcc_check(stack):
    return AS_ON_A_HOST + f"$out/bin/hipcc {_PROGRAMS}/sine.hip -o sine\n./sine\n" + code_objects(stack.llvm, "sine")

def _compiler(stack, device_libs, openmp):
    major = stack.release.major
    return merge("$out/lib/llvm", [stack.llvm, openmp]) + merge("$out", [device_libs]) + f"""
cd $out && mkdir bin
ln -s lib/llvm llvm
ln -s $out/amdgcn lib/llvm/lib/clang/{major}/lib/amdgcn
ln -s clang lib/llvm/bin/amdclang
ln -s clang++ lib/llvm/bin/amdclang++
ln -s $out/lib/llvm/bin/{{*clang,*clang++,llvm-*,*lld,*-arch}} bin
"""

def rocm_llvm(stack, packages):
    stack, device_libs, openmp, rocr = stack.for_users, packages["device-libs"], packages["openmp"], packages["rocr"]
    release, clang = stack.release, _clang(stack, with_hip = False)
    return stack_derivation(
        stack,
        "rocm-llvm",
        llvm_meta(stack) | release.notices | {"spack": "llvm-amdgpu@" + release.rocm, "description": "The whole compiler: clang, lld, device libraries and OpenMP offload"},
        phases = {"install": _compiler(stack, device_libs, openmp) + clang + gfx_list(stack.gfx) + openmp_trial(stack.gfx)},
        checks = {"openmp-offloads": _openmp_check(stack, rocr)},
    )

def hip(stack, packages):
    release, parts = stack.release, [packages[name] for name in ["device-libs", "comgr", "rocr", "hip-runtime"]]
    tied = _hipcc(stack.gfx, packages["hipcc"], packages["rocm-llvm"]) + _hip_config(stack)
    return stack_derivation(
        stack,
        "hip",
        release.notices | {"version": release.rocm, "spack": "hip@" + release.rocm, "description": "HIP: the runtime, hiprtc and hipcc"},
        phases = {"install": merge("$out", parts) + tied + gfx_list(stack.gfx) + hip_trial()},
        checks = {"hipcc-builds-for-gfx": _hipcc_check(stack)},
    )

def build_sdk(stack, packages):
    """The SDK for sandboxes. It names no gfx target, so a new GPU rebuilds only what holds kernels."""
    device_libs, openmp, hipcc = packages["device-libs"], packages["openmp"], packages["hipcc"]
    parts = [packages[name] for name in ["comgr", "rocr", "hip-runtime", "rocm-cmake"]]
    clang = _clang(stack, with_hip = True, host = [f"--target={TRIPLE}", "-fuse-ld=lld"] + CLANG_FLAGS)
    return stack_derivation(
        stack,
        "build-sdk",
        {"version": stack.release.name, "description": "The compilers and HIP that libraries are built with"},
        phases = {"install": _compiler(stack, device_libs, openmp) + merge("$out", parts) + clang + _hipcc([], hipcc, "$out")},
        checks = {},
    )

def _hip_checks(stack):
    architectures = quote("-DCMAKE_HIP_ARCHITECTURES=" + ";".join(stack.gfx))
    return {
        "hipcc-builds-for-gfx": _hipcc_check(stack),
        "cmake-finds-hip": AS_ON_A_HOST + f"""
cmake -S {_PROGRAMS}/hip_project -B . -G Ninja -DSOURCES={_PROGRAMS} -DCMAKE_PREFIX_PATH=$out {architectures} \\
  -DCMAKE_CXX_COMPILER=$out/bin/amdclang++ -DCMAKE_HIP_COMPILER=$out/bin/amdclang++
ninja
./host
./sine
""" + code_objects(stack.llvm, "sine"),
    }

def sdk(stack, packages, *, name, description, members, meta = {}, trials = "", **rest):
    """One prefix of the packages that `members` names, among them rocm-llvm. Its compilers see all of it."""
    stack, parts, rocr = stack.for_users, [packages[member] for member in members], packages["rocr"]
    hipcc = packages["hipcc"] if "hip" in members else None
    release, clang = stack.release, _clang(stack, with_hip = hipcc != None)
    for_hip = _hipcc(stack.gfx, hipcc, "$out") + describe(release.rocm) if hipcc else ""
    return stack_derivation(
        stack,
        name,
        release.notices | meta | {"version": release.name, "description": description},
        phases = {"install": merge("$out", parts) + clang + for_hip + trials},
        checks = {"openmp-offloads": _openmp_check(stack, rocr)} | (_hip_checks(stack) if hipcc else {}),
        **rest
    )

def rocm(stack, packages):
    return sdk(stack, packages, name = "rocm", description = "The compiler, the runtime and HIP as one SDK", members = stack.release.sdk)
