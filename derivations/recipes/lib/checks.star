"""Shell text that checks share."""

load("//bootstrap/v1/toolchain.star", "CLANG_FLAGS", "gcc", "tools")
load("//lib/shell.star", "quote", "words")

_CODE_OBJECTS = source("checks/code_objects.py")
_LINKAGE = source("checks/linkage.py")
_NO_BUILD_TOOLS = source("checks/no_build_tools.py")

# A sandbox has no libc headers and no GCC of its own. This lends the bootstrap's to
# every clang, however it comes to be run.
AS_ON_A_HOST = "export CCC_OVERRIDE_OPTIONS=%s\n" % quote(" ".join(["#"] + ["^" + flag for flag in CLANG_FLAGS]))

EACH_TARGET = "for target in ${gfx//,/ }; do"

def for_each_target(checks, gfx):
    """Makes of each check one for each target, which is then all of its $gfx."""
    return {name.removesuffix("-for-gfx") + "-for-" + target: (script, [target]) for name, script in checks.items() for target in gfx}

def by_target(checks, gfx):
    """Gives each check only the targets that it needs, so that a new GPU runs none again.

    One that loops over them becomes a check for each, and one that never says gfx gets none.
    """
    keyed = {}
    for name, script in checks.items():
        if EACH_TARGET in str(script):
            keyed |= for_each_target({name: script}, gfx)
        else:
            keyed[name] = script if type(script) != "string" or "gfx" in script else (script, [])
    return keyed

def code_objects(llvm, files):
    """Fails unless each of `files`, which is shell text, holds code for exactly $gfx."""
    return f"gfx=$gfx python3 {_CODE_OBJECTS} {llvm}/bin {files}\n"

def offloads(stack, rocr, compile):
    """Builds and runs an OpenMP program. Fails unless it loads `rocr` and holds code for the stack's GPUs."""
    llvm = stack.llvm
    arches = " ".join(["--offload-arch=${gfx//,/ --offload-arch=}"] + ["--offload-arch=" + name for name in stack.sm])
    images = "".join([f"{llvm}/bin/llvm-objdump --offloading program | grep -E '^arch +{name}$'\n" for name in stack.sm])
    return AS_ON_A_HOST + f"""
{compile} -O1 -fopenmp {arches} -o program
LD_DEBUG=libs ./program 2> loaded
grep -F 'calling init: {rocr}/lib/libhsa-runtime64.so' loaded
""" + code_objects(llvm, "program") + images

def standard_checks(compilers_only = [], build_tools = []):
    """What every output that users get must pass."""
    return {
        "linkage": "python3 %s %s" % (_LINKAGE, words(compilers_only)),
        "no-build-tools": "python3 %s %s" % (_NO_BUILD_TOOLS, words([gcc, tools] + build_tools)),
    }
