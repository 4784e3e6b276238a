"""Pieces of shell text that recipes share."""

load("//bootstrap.star", "CLANG_FLAGS", "gcc", "tools")

_DESCRIBE = source("scripts/describe.py")
_FINISH = source("scripts/finish.py")
_MERGE = source("scripts/merge.py")
_REPLACE = source("scripts/replace.py")
_CODE_OBJECTS = source("checks/code_objects.py")
_LINKAGE = source("checks/linkage.py")

def quote(text):
    """One shell word. `$out` in it is still the output."""
    return "'" + str(text).replace("'", "'\\''").replace("$out", "'$out'") + "'"

def words(texts):
    return " ".join([quote(text) for text in texts])

def write(file, lines):
    return "rm -f %s\nprintf '%%s\\n' %s > %s\n" % (file, words(lines), file)

def gfx_list(gfx):
    return "mkdir -p $out/share/rstore\n" + write("$out/share/rstore/gfx", gfx)

def describe(version):
    """Writes rocm.pc and the list of libraries, for modules."""
    return f"python3 {_DESCRIBE} {version}\n"

def replace(file, old, new):
    """Replaces literal text in a file, and fails if there is none."""
    return "python3 %s %s\n" % (_REPLACE, words([file, old, new]))

def merge(folder, trees):
    """Links the files of `trees` into `folder`."""
    return "python3 %s %s\n" % (_MERGE, words([folder] + trees))

def finish(llvm, search, opens = [], forget = []):
    """Strips $out and sets its run paths."""
    return "python3 %s --strip %s/bin/llvm-strip --search %s --opens %s --forget %s\n" % (
        _FINISH,
        llvm,
        words(search),
        words(opens),
        words(forget),
    )

def code_objects(llvm, files):
    """Fails unless each of `files`, which is shell text, holds code for exactly $gfx."""
    return f"python3 {_CODE_OBJECTS} {llvm}/bin {files}\n"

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
    patterns = " ".join([f"-e {tool}" for tool in [gcc, tools] + build_tools])
    return {
        "linkage": "python3 %s %s" % (_LINKAGE, words(compilers_only)),
        "no-build-tools": f"if grep -rlF {patterns} $out; then exit 1; fi",
    }

# A sandbox has no libc headers and no GCC of its own. This lends the bootstrap's to
# every clang, however it comes to be run.
AS_ON_A_HOST = "export CCC_OVERRIDE_OPTIONS=%s\n" % quote(" ".join(["#"] + ["^" + flag for flag in CLANG_FLAGS]))

EACH_TARGET = "for target in ${gfx//,/ }; do"
