"""`rocm_component`: a `package` that is built with the SDK, for the gfx set."""

load("//bootstrap/v1/toolchain.star", "gcc")
load("//lib/checks.star", "AS_ON_A_HOST", "code_objects")
load("//lib/cmake.star", "clang", "compiler_options")
load("//lib/shell.star", "merge", "quote")
load("//lib/split.star", "SPLIT_CHECK", "follows_gfx", "host_phases", "interfaces", "link_phases", "splitting_sdk", "target_phases", "whole_phases")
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

def _toolchain(packages, sdk, compiler_name, cmake, gfx, **rest):
    llvm, compiler = packages["llvm"], _compiler(compiler_name, sdk)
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
        compilers = [gcc, sdk] + ([] if sdk == packages["build-sdk"] else [packages["build-sdk"]]),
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
        **rest
    )

def _has_own_launcher(cmake, args):
    return any(["_COMPILER_LAUNCHER" in str(word) for word in list(cmake) + list(args)])

def _parts(toolchain_for, gfx, unused, insist, times, arguments):
    """NAME-host, and NAME-TARGET for each of `gfx`. The finished library has all the checks."""
    name, meta, deps = arguments["name"], arguments["meta"], arguments["deps"]
    steady = interfaces(deps)
    moving = [dep for dep in steady if dep not in deps]

    def steadied(texts):
        """A recipe may name a dependency's path itself."""
        for dep, stand_in in zip(deps, steady):
            texts = {key: str(text).replace(str(dep), str(stand_in)) for key, text in texts.items()}
        return texts

    def part(suffix, seen, time, adapt):
        return package(**(arguments | dict(
            name = f"{name}-{suffix}",
            toolchain = toolchain_for(seen, adapt = lambda phases: adapt(steadied(phases))),
            deps = steady,
            env = steadied(arguments.get("env", {})),
            files = [],
            commands = [],
            checks = {check: None for check in ["linkage", "no-build-tools", "imports"]},
            time = time,
            meta = {key: meta[key] for key in ["version", "license"] if key in meta},
        )))

    host = part("host", unused, times[0], host_phases(moving, insist))
    return host, [part(target.replace(":", "-"), [target], times[1], target_phases(moving, insist, host, target)) for target in gfx]

def _consumer_check(rocm, deps, program):
    prefixes, program = quote(";".join(["$out"] + [str(prefix) for prefix in deps + [rocm]])), quote(program)
    return AS_ON_A_HOST + f"""
# A user has none of the build's search paths.
unset C_INCLUDE_PATH CPLUS_INCLUDE_PATH CMAKE_PREFIX_PATH HIP_PATH
cmake -S {_CONSUMER} -B . -G Ninja -DCMAKE_PREFIX_PATH={prefixes} -DPROGRAM={program} \\
  -DCMAKE_C_COMPILER={rocm}/bin/amdclang -DCMAKE_CXX_COMPILER={rocm}/bin/amdclang++
ninja
# Or a symbol that a library lacks would show only once it is called.
LD_BIND_NOW=1 ./consumer
"""

def rocm_component(
        packages,
        *,
        compiler = "rocm-llvm",
        kernels = True,
        targets = None,
        split = None,
        cmake = {},
        consumer = None,
        build = None,
        deps = [],
        brings = [],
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
    split: whether each target's kernels are a derivation of their own. Left out, they are as far as the project
        allows. With True, a check fails unless it allows all. False builds it whole.
    cmake: a dict of CMake's options. With any, `build` is "cmake" unless it is given.
    brings: more `deps`, which its users need too. Their files are linked into it, and so installed with it.
    time: the CPU time of one step, or a pair: that of the host code, and that of one target's kernels.
    consumer: the `source` of a .c, .cpp or .hip program that uses it and exits with 0.
    """
    if type(packages) != "dict" or "build-sdk" not in packages:
        fail("the first argument is what `stack` returned")
    if kernels and compiler == "gcc":
        fail("gcc compiles no kernels: pass kernels = False, or another compiler")
    if split not in [None, True, False]:
        fail("`split` takes True or False, not " + repr(split))
    if "name" not in arguments:
        fail("`name` is required")

    deps = with_theirs("deps", with_theirs("deps", deps) + with_theirs("brings", brings))
    if brings:
        phases = arguments.get("phases", {})
        arguments["phases"] = phases | {"after_finish": merge("$out", brings) + (phases.get("after_finish") or "")}
    moving = [dep for dep in deps if follows_gfx(dep)]

    # Host code alone is worth a part only where a new GPU would otherwise compile it again.
    gains = kernels or (moving and compiler != "gcc" and split != False)

    # A launcher may answer in the compiler's place, so such a project gets the plain SDK.
    is_plain = not gains or _has_own_launcher(cmake, arguments.get("args", []))
    if split and is_plain:
        fail("`split = True` needs kernels, its own or a dependency's, and no compiler launcher of the recipe's own")
    if type(time) != "string" and (type(time) != "tuple" or len(time) != 2):
        fail('`time` takes one such as "15min", or a pair for the host code and one target: ("5min", "10min")')
    llvm, times = packages["llvm"], (time, time) if type(time) == "string" else time
    sdk = packages["build-sdk"] if is_plain else splitting_sdk(packages["build-sdk"])
    meta = meta | release_of(llvm).meta | ({"kernels": "yes"} if kernels else {})
    arguments |= dict(build = build or ("cmake" if cmake else None), deps = deps, memory = memory, time = times[1], meta = meta)
    standard = {
        "code-objects": code_objects(llvm, "$out" if kernels else "--none $out"),
        "consumer": _consumer_check(packages["rocm"], deps, consumer or f"{_CONSUMER}/empty.c"),
        "split": SPLIT_CHECK if split else None,
    }

    unused = (targets or _UNUSED_TARGETS)[:1]

    def toolchain_for(gfx, **rest):
        return _toolchain(packages, sdk, compiler, cmake, gfx, **rest)

    if is_plain:
        adapt = dict
    elif split == False:
        adapt = whole_phases(moving)
    else:
        host, each = _parts(toolchain_for, llvm.gfx if kernels else [], unused, split, times, arguments)
        adapt = link_phases(moving, split, host, each)
        arguments["meta"] |= {"parts": " ".join([part.name for part in [host] + each])}
    return package(
        toolchain = toolchain_for(
            llvm.gfx if kernels else unused,
            adapt = adapt,
            attributes = {"gfx": llvm.gfx, "variant": llvm.variant, "unsupported": _refusal(llvm.gfx, targets)},
        ),
        checks = standard | checks,
        **(arguments | ({"time": "30s"} if split else {}))
    )
