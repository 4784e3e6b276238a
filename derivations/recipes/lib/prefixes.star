"""What users install: components merged into prefixes that are laid out like /opt/rocm."""

load("//bootstrap/v1/toolchain.star", "CLANG_FLAGS", "TRIPLE")
load("//lib/checks.star", "AS_ON_A_HOST", "code_objects", "for_each_target", "offloads")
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

def _hipcc_checks(stack, flags):
    return {"hipcc-builds-for-gfx": AS_ON_A_HOST + f"$out/bin/hipcc {flags} {_PROGRAMS}/sine.hip -o sine\n./sine\n" + code_objects(stack.llvm, "sine")}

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

def _any_gfx(stack, name, install, checks):
    meta = {"description": f"{name} without a default gfx set, on which its checks are run once for each target"}
    return stack_derivation(stack, f"{name}-any-gfx", meta, phases = {"install": install}, checks = checks)

def _is_as_checked(any_gfx):
    return {"adds-only-the-gfx-set": AS_ON_A_HOST + f"""
find {any_gfx} -xtype l -printf '%f\\n' > dangling
diff -rq -X dangling -x gfx -x launcher.settings {any_gfx} $out
settings=lib/llvm/bin/launcher.settings
sed '/^gfx /d' $out/$settings | diff -B {any_gfx}/$settings -
tr , '\\n' <<< $gfx | sort > wanted
sort $out/share/rstore/gfx | diff - wanted
for compiler in $out/lib/llvm/bin/clang $(find $out/bin -name hipcc); do
  $compiler -ccc-print-phases -x hip -c /dev/null 2> phases
  grep -oP 'device-hip, \\K[^)]+' phases | sort -u | diff - wanted
done
"""}

def _llvm_prefix(stack, packages, gfx):
    host = on_a_host(stack.release.major, stack.host_gcc)
    return _compiler(stack, packages, gfx = gfx, host = host, host_gcc = stack.host_gcc, cuda = toolkit if stack.sm else None) + openmp_trials()

def _llvm_any_gfx(stack, packages):
    return _any_gfx(stack, "rocm-llvm", _llvm_prefix(stack, packages, []), for_each_target(_openmp_checks(stack, packages), stack.gfx))

def rocm_llvm(stack, packages):
    stack = stack.for_users
    return stack_derivation(
        stack,
        "rocm-llvm",
        llvm_meta(stack) | _notices(stack) |
        {"spack": "llvm-amdgpu@" + stack.release.rocm, "description": "The whole compiler: clang, lld, device libraries and OpenMP offload"},
        phases = {"install": _llvm_prefix(stack, packages, stack.gfx)},
        checks = _is_as_checked(packages["rocm-llvm-any-gfx"]) | _host_gcc_checks(stack.host_gcc),
    )

def _hip_prefix(packages, llvm_prefix):
    # It holds the compiler for hipcc, but leaves the names on PATH and their tests to rocm-llvm.
    compiler = merge("$out", [llvm_prefix]) + "rm -r $out/bin/{*clang,*clang++,llvm-*,*lld,*-arch} $out/share/rstore/{tests,programs}\n"
    return compiler + merge("$out", [packages[name] for name in _HIP_RUNTIMES]) + tied_hip(packages["hipcc"]) + hip_trials()

def _hip_any_gfx(stack, packages):
    checks = for_each_target(_hipcc_checks(stack, "--offload-arch=$gfx"), stack.gfx)
    return _any_gfx(stack, "hip", _hip_prefix(packages, packages["rocm-llvm-any-gfx"]), checks)

def hip(stack, packages):
    release = stack.release
    return stack_derivation(
        stack,
        "hip",
        _notices(stack) | {"version": release.rocm, "spack": "hip@" + release.rocm, "description": "HIP: the runtime, hiprtc and hipcc"},
        phases = {"install": _hip_prefix(packages, packages["rocm-llvm"])},
        checks = _is_as_checked(packages["hip-any-gfx"]),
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

def _sdk_prefix(stack, packages, members):
    return merge("$out", [packages[member] for member in members]) + OWN_COPIES + (describe(stack.release.rocm) if "hip" in members else "")

def _sdk_checks(stack, packages, members, hipcc_flags = ""):
    return _openmp_checks(stack, packages) | (_hipcc_checks(stack, hipcc_flags) | _cmake_checks(stack) if "hip" in members else {})

def sdk(stack, packages, *, name, description, members, meta = {}, trials = "", checks = {}, **rest):
    """One prefix of the packages that `members` names, among them rocm-llvm. Its compilers see all of it."""
    stack, any_gfx = stack.for_users, packages.get(f"{name}-any-gfx")
    return stack_derivation(
        stack,
        name,
        _notices(stack, is_whole = "hip" in members) | {"version": stack.release.name, "description": description} | meta,
        phases = {"install": _sdk_prefix(stack, packages, members) + trials},
        checks = (_is_as_checked(any_gfx) if any_gfx else _sdk_checks(stack, packages, members)) | checks,
        **rest
    )

def _rocm_any_gfx(stack, packages):
    members = stack.release.sdk

    # Its members' compilers are checked for each target. One is enough for the merge, and for CMake.
    checks = _sdk_checks(stack, packages, members, "--offload-arch=$gfx")
    checks = {name.removesuffix("-for-gfx"): ("gfx=gfx90a\n" + script, []) for name, script in checks.items()}
    without_gfx = {member: packages.get(f"{member}-any-gfx", packages[member]) for member in members}
    return _any_gfx(stack, "rocm", _sdk_prefix(stack, without_gfx, members), checks)

def rocm(stack, packages):
    return sdk(stack, packages, name = "rocm", description = "The compiler, the runtime and HIP as one SDK", members = stack.release.sdk)

# These prefixes are checked without their gfx set. So they stay the same for a new one, and keep the checks that they have passed.
ANY_GFX = {"rocm-llvm": _llvm_any_gfx, "hip": _hip_any_gfx, "rocm": _rocm_any_gfx}
