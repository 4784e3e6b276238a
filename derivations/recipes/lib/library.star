"""One of the stack's own libraries: a `rocm_component` whose source and patches are the release's."""

load("//component.star", "rocm_component")
load("//lib/cmake.star", "changed")
load("//lib/release.star", "version_of")

def library(stack, packages, *, name, description, license = "MIT", build = "cmake", cmake = {}, prepare = "", meta = {}, **rest):
    chosen = changed(stack, name, stack.release.sources[name], prepare)
    return rocm_component(
        packages,
        name = name,
        source = chosen.source,
        patches = chosen.patches,
        prepare = chosen.edits,
        build = build,
        cmake = cmake | chosen.cmake,
        meta = {"version": version_of(stack.release, name), "license": license, "description": description} | meta,
        **rest
    )
