"""What the recipes that are built from LLVM's source, or against its libraries, share."""

load("//bootstrap/v1/toolchain.star", "ENV", "LINKS", "SHELL")
load("//lib/shell.star", "apply_patches", "merge", "unpack")
load("//lib/system_libraries.star", "system_libraries")

def llvm_meta(stack):
    return {"version": stack.release.llvm, "license": "Apache-2.0 WITH LLVM-exception"}

def llvm_source(release, changes, name, folders):
    """What a build that takes hours unpacks. Patched apart, a bad patch fails in a minute."""
    change = changes.get(name, {})
    src, patches = change.get("source", release.sources["llvm"]), change.get("patches", []) + release.patches.get(name, [])
    if not patches and "source" not in change:
        return src
    return derivation(
        name = f"{name}-source",
        shell = SHELL,
        links = LINKS,
        env = ENV,
        phases = {
            "unpack": unpack(src, "source", signs = [folders[0] + "/CMakeLists.txt"], only = folders) +
                      "cd source\n" + apply_patches(patches),
            "install": "rm -rf source/*/{test,unittests}\ncp -r source/. $out",
        },
    )

_RUNTIME_FOLDERS = ["cmake", "compiler-rt", "libc", "llvm/cmake", "llvm/utils", "offload", "openmp", "runtimes", "third-party"]

def runtimes_source(release):
    """An archive of what the runtimes need of LLVM's source. Each would take seconds to find that in the whole."""
    pack = "tar -c --zstd -f $out/source.tar.zst --sort=name --owner=0 --group=0 --mtime=@0 source"
    script = unpack(release.sources["llvm"], "source", signs = ["runtimes/CMakeLists.txt"], only = _RUNTIME_FOLDERS) + pack
    made = derivation(name = "llvm-runtimes-source", shell = SHELL, links = LINKS, env = ENV, phases = {"install": script}, resources = {"time": "8s"})
    return f"{made}/source.tar.zst"

STATIC_LLVM = "/build/llvm"

def static_llvm(stack):
    """Shell text that makes STATIC_LLVM: a writable stand-in for the raw LLVM that links statically.

    The shared libraries need a newer libstdc++ than users' programs may have loaded. The
    exported CMake targets name them, so here they are linker scripts that list the archives.
    """
    raw, major = stack.raw_llvm, stack.release.major
    return f"rm -rf {STATIC_LLVM}\n" + merge(STATIC_LLVM, [raw]) + f"""
(
  cd {STATIC_LLVM}/lib
  rm -r cmake && cp -r {raw}/lib/cmake . && chmod -R u+w cmake
  for name in LLVM clang-cpp; do
    shared=$(echo lib$name.so.{major}.*)
    rm $shared
    echo "GROUP($(echo $PWD/lib${{name%-cpp}}*.a))" > $shared
  done
  echo 'INPUT(AS_NEEDED({system_libraries}/lib/libz.so {system_libraries}/lib/libzstd.so -lrt -ldl -lpthread))' \\
    >> libLLVM.so.{major}.*
)
"""
