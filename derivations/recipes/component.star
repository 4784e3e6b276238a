"""`rocm_component`: a `package` that is built with the SDK, for the gfx set."""

load("//bootstrap/v1/toolchain.star", "gcc")
load("//lib/checks.star", "AS_ON_A_HOST", "code_objects")
load("//lib/cmake.star", "clang", "compiler_options")
load("//lib/shell.star", "quote")
load("//lib/system_libraries.star", "system_libraries")
load("//lib/toolchains.star", "gcc_compiler", "gcc_runtime", "library_folders", "toolchain", "with_theirs")
load("//package.star", "package")
load("//releases/index.star", "release_of")

_CONSUMER = source("//lib/checks/consumer")

# Left without a target, CMake files probe the machine or try every one.
_UNUSED_TARGETS = ["gfx900"]

def _compiler(name, sdk):
    compilers = {
        "rocm-llvm": clang(f"{sdk}/bin/amdclang", f"{sdk}/bin/amdclang++"),
        "hipcc": clang(f"{sdk}/bin/amdclang", f"{sdk}/bin/hipcc"),
        "gcc": gcc_compiler("-Wl,--as-needed,--allow-shlib-undefined"),
    }
    if name not in compilers:
        fail("compiler takes %s, not %r" % (", ".join(compilers), name))
    return compilers[name]

def _fits(target, supported):
    """Whether it is the same processor, with no feature set the other way."""
    (processor, features), (theirs, their_features) = [(id.split(":")[0], id.split(":")[1:]) for id in [target, supported]]
    return processor == theirs and not any([a[:-1] == b[:-1] and a != b for a in features for b in their_features])

def _refusal(gfx, targets):
    if targets == None:
        return None
    refused = [target for target in gfx if not any([_fits(target, supported) for supported in targets])]
    return "it does not support %s, only %s" % (", ".join(refused), ", ".join(targets)) if refused else None

def _toolchain(packages, compiler_name, kernels, targets, cmake):
    llvm, sdk = packages["llvm"], packages["build-sdk"]
    compiler, gfx = _compiler(compiler_name, sdk), llvm.gfx if kernels else _UNUSED_TARGETS
    libraries = [packages[name] for name in ["hip-runtime", "rocr", "comgr", "openmp"]] + [system_libraries]

    def options(deps, runtime_flags):
        return compiler_options(compiler, library_folders(deps + libraries), runtime_flags) | {
            "CMAKE_PREFIX_PATH": ";".join([str(prefix) for prefix in deps + [sdk, system_libraries]]),
            "CMAKE_HIP_COMPILER": f"{sdk}/bin/amdclang++",
            "CMAKE_HIP_ARCHITECTURES": ";".join(gfx),
            "GPU_TARGETS": ";".join(gfx),
            "ROCM_PATH": f"{sdk}",
            "HIP_PLATFORM": "amd",
            # Projects ask Git for their commit, and a sandbox has neither.
            "GIT_EXECUTABLE": "true",
        } | cmake

    return toolchain(
        compiler = compiler,
        compilers = [gcc, sdk],
        strip = f"{llvm}/bin/llvm-strip",
        cmake = options,
        libraries = libraries,
        runtimes = [gcc_runtime],
        prefixes = [sdk, system_libraries],
        env = {
            "CCACHE_COMPILERCHECK": f"string:{llvm}",
            "ROCM_PATH": f"{sdk}",
            "HIP_PATH": f"{sdk}",
            "HCC_AMDGPU_TARGET": ",".join(gfx),
            "GPU_TARGETS": ";".join(gfx),
        },
        attributes = {"gfx": llvm.gfx, "variant": llvm.variant, "unsupported": _refusal(llvm.gfx, targets)},
    )

def _consumer_check(rocm, deps, program):
    prefixes, program = quote(";".join(["$out"] + [str(prefix) for prefix in deps + [rocm]])), quote(program)
    return AS_ON_A_HOST + f"""
# A user has none of the build's search paths.
unset C_INCLUDE_PATH CPLUS_INCLUDE_PATH CMAKE_PREFIX_PATH HIP_PATH
cmake -S {_CONSUMER} -B . -G Ninja -DCMAKE_PREFIX_PATH={prefixes} -DPROGRAM={program} \\
  -DCMAKE_C_COMPILER={rocm}/bin/amdclang -DCMAKE_CXX_COMPILER={rocm}/bin/amdclang++
ninja
./consumer
"""

def rocm_component(
        packages,
        *,
        compiler = "rocm-llvm",
        kernels = True,
        targets = None,
        cmake = {},
        consumer = None,
        build = None,
        deps = [],
        checks = {},
        memory = "2 GiB",
        time = "15min",
        meta = {},
        **arguments):
    """Builds a project on the SDK, as in `rocm_component(p, name = "mylib", source = source("mylib"))`.

    It takes every argument of `package`, which `rstore show @rocm//package.star` describes, and these.
    HIP, ROCr, comgr, OpenMP and rocm-cmake are always there, and hipcc is on PATH.

    packages: what `stack` returned.
    compiler: what `cc` and `c++` are, and what CMake gets: "rocm-llvm", "hipcc" or "gcc".
    kernels: whether it compiles kernels. Only then is it given the gfx set, and rebuilt for a new one.
    targets: the targets that it supports, if not all. Another stops the plan.
    cmake: a dict of CMake's options. With any, `build` is "cmake" unless it is given.
    consumer: the `source` of a .c, .cpp or .hip program that uses it and exits with 0.
    """
    if type(packages) != "dict" or "build-sdk" not in packages:
        fail("the first argument is what `stack` returned")
    if kernels and compiler == "gcc":
        fail("gcc compiles no kernels: pass kernels = False, or another compiler")
    llvm = packages["llvm"]
    return package(
        toolchain = _toolchain(packages, compiler, kernels, targets, cmake),
        build = build or ("cmake" if cmake else None),
        deps = deps,
        checks = {
            "code-objects": code_objects(llvm, "$out" if kernels else "--none $out"),
            "consumer": _consumer_check(packages["rocm"], with_theirs("deps", deps), consumer or f"{_CONSUMER}/empty.c"),
        } | checks,
        memory = memory,
        time = time,
        meta = meta | release_of(llvm).meta,
        **arguments
    )
