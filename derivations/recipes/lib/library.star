"""One of the stack's own libraries: a `rocm_component` whose source and patches are the release's."""

load("//component.star", "rocm_component")
load("//lib/cmake.star", "changed", "is_tried")
load("//lib/release.star", "version_of")

_BATCHES = source("scripts/batches.cmake")
_HIDE_STD = source("scripts/hide-std.map")

def in_batches(project, size, alone, apart = "cpp$", forget = []):
    """For `library`'s `quicker`: compiles the target `project`, of the CMake project of that name, in batches.

    alone: patterns of the files that stay as they are.
    apart: a pattern. Files share a batch only if it matches the same text in their names.
    forget: macros of headers that end with each file, as its own do.
    """
    return {
        f"CMAKE_PROJECT_{project}_INCLUDE": _BATCHES,
        "BATCH_TARGET": project,
        "BATCH_SIZE": str(size),
        "BATCH_ALONE": "|".join(alone),
        "BATCH_APART": apart,
        "BATCH_FORGET": ";".join(forget),
    }

def library(stack, packages, *, name, description, license = "MIT", build = "cmake", cmake = {}, quicker = {}, split = None, prepare = "", meta = {}, **rest):
    """The CMake options `quicker`, and `split = True`, hold only for what has been tried: not for a site's change."""
    chosen = changed(stack, name, stack.release.sources[name], prepare)
    tried = is_tried(stack, name)
    return rocm_component(
        packages,
        name = name,
        source = chosen.source,
        patches = chosen.patches,
        prepare = chosen.edits,
        build = build,
        cmake = cmake | (quicker if tried else {}) | chosen.cmake,
        split = None if split and not tried else split,
        meta = {"version": version_of(stack.release, name), "license": license, "description": description} | meta,
        **rest
    )

def math_library(stack, packages, *, name, cmake = {}, split = True, files = [], **rest):
    """One that applications link, and that has no version script of its own."""
    hiding = {"CMAKE_SHARED_LINKER_FLAGS_RELEASE": f"-Wl,--version-script={_HIDE_STD}"}
    files = [f"lib/lib{name}.so", f"include/{name}/{name}.h"] + files
    return library(stack, packages, name = name, cmake = hiding | cmake, split = split, files = files, **rest)
