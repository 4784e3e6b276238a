"""A library of ROCm 6.4 whose source is not to be had: Debian's build, on our own libraries."""

load("//component.star", "rocm_component")
load("//lib/release.star", "version_of")
load("//lib/shell.star", "words", "write")

_BACKPORT = source("scripts/backport")

def _cmake_package(name, target, needs):
    """In place of Debian's files, which are written for /usr/lib/x86_64-linux-gnu."""
    prefix = "${_%s_prefix}" % name
    variables = {"INCLUDE_DIR": f"{prefix}/include", "INCLUDE_DIRS": f"{prefix}/include", "LIBRARY": target, "LIBRARIES": target}
    return ["include(CMakeFindDependencyMacro)"] + [f"find_dependency({package})" for package in needs] + [
        'get_filename_component(_%s_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)' % name,
        f"if(NOT TARGET {target})",
        f"  add_library({target} SHARED IMPORTED)",
        f"  set_target_properties({target} PROPERTIES",
        f'    IMPORTED_LOCATION "{prefix}/lib/lib{name}.so"',
        f'    INTERFACE_INCLUDE_DIRECTORIES "{prefix}/include/{name};{prefix}/include"',
        '    INTERFACE_LINK_LIBRARIES "%s")' % ";".join(needs.values()),
        "endif()",
    ] + [f'set({spelling}_{key} "{value}")' for spelling in [name, name.upper()] for key, value in variables.items()]

def debian_library(stack, packages, *, name, description, target, needs, without = [], install = "", **rest):
    """A `rocm_component` of the release's sources NAME-deb and NAME-dev-deb.

    target, needs: its name in CMake, and that of each CMake package that its users need.
    without: patterns of files to leave packed.
    install: shell text that ends the install, in which $library is its file.
    """
    debs = [stack.release.sources[name + suffix] for suffix in ["-deb", "-dev-deb"]]
    left = ["--exclude=" + pattern for pattern in without]
    config = write(f"$out/lib/cmake/{name}/{name}-config.cmake", _cmake_package(name, target, needs))
    return rocm_component(
        packages,
        name = name,
        source = debs[0],
        split = False,
        phases = {
            "unpack": "mkdir source\nfor deb in %s; do ar p $deb data.tar.xz | tar -xJ -C source --no-same-owner %s; done" % (words(debs), words(left)),
            "configure": None,
            "build": None,
            "install": f"""
cp -r usr/include $out
install -D -m 644 -t $out/lib/cmake/{name} usr/lib/*/cmake/{name}/{name}-config-version.cmake
install -D -m 644 -t $out/share/doc/{name} usr/share/doc/lib{name}[0-9]/copyright
mv usr/lib/*/lib{name}.so* $out/lib
library=$(realpath $out/lib/lib{name}.so)
python3 {_BACKPORT}/backport.py $library $out/lib/{name}/lib{name}-runtime.so
""" + config + install,
        },
        meta = {"version": version_of(stack.release, name), "license": "MIT", "description": description + ", as Debian has built it"},
        **({"kernels": False, "time": "10s"} | rest)
    )
