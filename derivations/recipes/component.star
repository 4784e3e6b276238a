"""`rocm_component`: any CMake project on top of the SDK, with the standard checks."""

load("//bootstrap/v1/toolchain.star", "GCC_TRIPLE", "gcc")
load("//lib/cmake.star", "clang", "cmake_package")
load("//lib/system_libraries.star", "system_libraries")
load("//lib/checks.star", "AS_ON_A_HOST", "code_objects", "standard_checks")
load("//lib/shell.star", "quote")
load("//releases/index.star", "release_of")

_CONSUMER = source("//lib/checks/consumer")

# Left without a target, CMake files probe the machine or try every one.
_UNUSED_TARGETS = ["gfx900"]

def _compiler(name, sdk):
    compilers = {
        "rocm-llvm": clang(f"{sdk}/bin/amdclang", f"{sdk}/bin/amdclang++"),
        "hipcc": clang(f"{sdk}/bin/amdclang", f"{sdk}/bin/hipcc"),
        "gcc": struct(
            c = f"{gcc}/bin/{GCC_TRIPLE}-gcc",
            cxx = f"{gcc}/bin/{GCC_TRIPLE}-g++",
            flags = [],
            link_flags = "-Wl,--as-needed,--allow-shlib-undefined",
        ),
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

def _checks(packages, deps, kernels, files, commands, consumer):
    rocm = packages["rocm"]
    prefixes = quote(";".join(["$out"] + [str(prefix) for prefix in deps + [rocm]]))
    program = quote(consumer)
    checks = standard_checks(build_tools = [packages["build-sdk"]]) | {
        "code-objects": code_objects(packages["llvm"], "$out" if kernels else "--none $out"),
        "consumer": AS_ON_A_HOST + f"""
cmake -S {_CONSUMER} -B . -G Ninja -DCMAKE_PREFIX_PATH={prefixes} -DPROGRAM={program} \\
  -DCMAKE_C_COMPILER={rocm}/bin/amdclang -DCMAKE_CXX_COMPILER={rocm}/bin/amdclang++
ninja
./consumer
""",
    }
    if files:
        checks["files"] = "cd $out\nls -Ld " + " ".join([quote(file) for file in files])
    if commands:
        checks["commands"] = "\n".join(["PATH=$out/bin:$PATH"] + commands)
    return checks

def rocm_component(
        packages,
        *,
        name,
        source,
        build = "cmake",
        deps = [],
        cmake = {},
        patches = [],
        compiler = "rocm-llvm",
        kernels = True,
        targets = None,
        memory = "2 GiB",
        time = "15min",
        files = [],
        commands = [],
        consumer = None,
        checks = {},
        prepare = "",
        env = {},
        meta = {}):
    """Builds `source` on `packages`, which `stack` returned. The manual lists the arguments."""
    llvm, sdk, openmp = packages["llvm"], packages["build-sdk"], packages["openmp"]
    if kernels and compiler == "gcc":
        fail("gcc compiles no kernels: pass kernels = False, or another compiler")
    gfx = llvm.gfx if kernels else _UNUSED_TARGETS
    stack = struct(llvm = llvm, gfx = llvm.gfx, variant = llvm.variant, release = release_of(llvm), changes = {name: {"patches": patches, "prepare": prepare}})
    return cmake_package(
        stack,
        name,
        meta,
        src = source,
        edits = prepare,
        compiler = _compiler(compiler, sdk),
        env = {"ROCM_PATH": f"{sdk}", "HCC_AMDGPU_TARGET": ",".join(gfx)} | env,
        deps = deps + [packages[part] for part in ["hip-runtime", "rocr", "comgr"]] + [openmp, system_libraries],
        # Both compilers put their own folders into run paths.
        forget = [gcc, sdk],
        options = {
            "CMAKE_PREFIX_PATH": ";".join([str(prefix) for prefix in deps + [sdk, system_libraries]]),
            "CMAKE_HIP_COMPILER": f"{sdk}/bin/amdclang++",
            "CMAKE_HIP_ARCHITECTURES": ";".join(gfx),
            "GPU_TARGETS": ";".join(gfx),
            "ROCM_PATH": f"{sdk}",
            "HIP_PLATFORM": "amd",
            "BUILD_SHARED_LIBS": "ON",
            # Projects ask Git for their commit, and a sandbox has neither.
            "GIT_EXECUTABLE": "true",
        } | cmake,
        checks = _checks(packages, deps, kernels, files, commands, consumer or f"{_CONSUMER}/empty.c") | checks,
        resources = {"memory": memory, "time": time},
        unsupported = _refusal(llvm.gfx, targets),
    )
