"""`package`: any CMake, Meson, configure, Make or Python project, with the standard checks."""

load("//bootstrap/v1/toolchain.star", "SHELL", "gcc", _bootstrap_tools = "tools")
load("//lib/build_systems.star", "BUILD_SYSTEMS", "build_phases", "signs_of")
load("//lib/checks.star", "standard_checks")
load("//lib/shell.star", "apply_patches", "finish", "quote", "unpack", "words")
load("//lib/toolchains.star", "GCC", "PYTHON", "SANDBOX_LINKS", "cxx_runtime_flags", "library_folders", "package_tools", "variables", "with_theirs")

_TIDY = source("//lib/scripts/tidy.py")
_IMPORTS = source("//lib/checks/imports.py")

_PHASES = ["unpack", "configure", "build", "install", "finish"]
_PHASE_NAMES = [prefix + name for name in _PHASES for prefix in ["before_", "", "after_"]]

def _check_list(argument, value, kinds, example):
    if type(value) != "list" or any([type(item) not in kinds for item in value]):
        fail(f"`{argument}` takes a list such as {example}")

def _check_arguments(source, build, args, patches, files, commands, phases):
    if type(source) != "derivation":
        fail("`source` takes source(\"PATH\"), download(...) or git(...), not " + repr(source))
    if build != None and build not in BUILD_SYSTEMS:
        fail("`build` takes %s, not %r" % (", ".join(BUILD_SYSTEMS), build))
    _check_list("args", args, ["string"], '["--with-this", "KEY=value"]')
    _check_list("patches", patches, ["derivation", "string"], '[source("my-fix.patch")]')
    _check_list("files", files, ["string"], '["lib/libmine.so"]')
    _check_list("commands", commands, ["string"], '["mine --version"]')
    for patch in patches:
        if type(patch) == "string" and "/" not in patch:
            fail(f'a patch is a file: write source("{patch}")')
    if type(phases) != "dict":
        fail('`phases` takes a dict such as {"after_install": "rm -r $out/share/doc"}')
    for name in phases:
        if name not in _PHASE_NAMES:
            fail("there is no phase %r; `phases` takes %s, each also with before_ or after_" % (name, ", ".join(_PHASES)))

def _ordered(standard, given, folder):
    """The standard phases as `given` replaces and extends them."""
    names = list(_PHASE_NAMES)
    if "build" not in given:
        names.insert(names.index("build"), "ninja")
    enter = "cd %s\n" % quote("/build/source/" + folder)
    return {
        name: ("" if name in ["before_unpack", "unpack"] else enter) + script
        for name, script in [(name, (standard | given).get(name)) for name in names]
        if script
    }

def _checks(build_tools, files, commands, env):
    # The build's own would hide a module that the package needs and lacks.
    as_a_user = "export PATH=$out/bin:$PATH PYTHONPATH=%s" % quote(env.get("PYTHONPATH", ""))
    return standard_checks(build_tools = build_tools) | {
        "imports": f"python3 {_IMPORTS}",
        "files": "cd $out\nls -Ld -- " + words(files) if files else None,
        "commands": "\n".join([as_a_user] + commands) if commands else None,
    }

def package(
        *,
        name,
        source,
        build = None,
        args = [],
        deps = [],
        tools = [],
        patches = [],
        prepare = "",
        folder = ".",
        only = [],
        env = {},
        phases = {},
        files = [],
        commands = [],
        checks = {},
        memory = "1 GiB",
        time = "5min",
        disk = None,
        meta = {},
        toolchain = GCC):
    """Builds and installs a project with GCC, as in `package(name = "fmt", source = source("fmt"))`.

    name: letters, digits and +-._
    source: `source`, `download` or `git` of a folder, a tar archive or a zip file.
    build: "cmake", "meson", "configure", "make" or "python". Left out, the source's files tell.
    args: words for cmake, meson setup, configure or make. For Python, the backend's KEY=VALUE settings.
    deps: packages, `conda` prefixes and externals that it uses. Their own `deps` come with them.
    tools: those that only the build runs. Their `bin` is on PATH.
    patches: files, applied as by `patch -p1` at the top of the source. Each must fit without fuzz.
    prepare: shell text, run at the top of the source after the patches.
    folder: where in the source the project lies.
    only: the folders to unpack of a large archive, if not all.
    env: variables. A search path such as PATH goes before the standard one.
    phases: shell text that replaces unpack, configure, build, install or finish, or that extends one as
        before_NAME or after_NAME. From after_unpack on it runs in the project's folder. None leaves one out.
    files: paths that the output must hold.
    commands: shell lines that must succeed, with the output's `bin` on PATH.
    checks: more scripts by name, which read $out. None leaves out linkage, no-build-tools or imports.
    memory, time: what one compile job needs, and the CPU time of the build.
    disk: what its work directory and its output need together, such as "20 GiB". With less free, it is refused.
    meta: strings such as version, license and description.
    toolchain: how `rocm_component` brings the SDK. Leave it out.
    """
    _check_arguments(source, build, args, patches, files, commands, phases)
    deps, build_tools = with_theirs("deps", deps), with_theirs("tools", tools)
    only_for_builds = [toolchain.commands, package_tools] + [tool for tool in tools if tool not in deps and not getattr(tool, "external", False)]
    is_standard = "configure" not in phases or "build" not in phases
    signs = [f"{folder}/{sign}" for sign in signs_of(build)] if is_standard else []
    standard = build_phases(build, args, toolchain.cmake(deps, cxx_runtime_flags(toolchain.commands))) | {
        "unpack": unpack(source, "source", signs = signs, only = only) + "cd source\n" + apply_patches(patches) + prepare,
        "finish": "python3 %s --python %s --tools %s --deps %s\n" % (_TIDY, PYTHON, words([toolchain.commands, _bootstrap_tools, gcc]), words(deps)) + finish(
            toolchain.strip,
            search = ["$out/lib", "$out/lib64"] + library_folders(deps + toolchain.libraries + toolchain.runtimes),
            # Compilers put their own folders into run paths.
            forget = [toolchain.commands] + toolchain.compilers,
        ),
    }
    ordered = toolchain.adapt(_ordered(standard, phases, folder))
    is_ninjas = build in ["cmake", "meson"] and "build" not in phases
    checks = _checks(only_for_builds + toolchain.compilers, files, commands, env) | checks
    version = {"SETUPTOOLS_SCM_PRETEND_VERSION": meta["version"]} if "version" in meta and build in [None, "python"] else {}
    return derivation(
        name = name,
        shell = SHELL,
        links = SANDBOX_LINKS,
        env = variables(toolchain, deps, build_tools, version | env),
        phases = ordered,
        resumable = ["build"] if is_ninjas else [name for name in ["ninja"] if name in ordered],
        checks = {name: script for name, script in checks.items() if script},
        deps = deps,
        resources = {"memory": memory, "time": time} | ({"disk": disk} if disk else {}),
        meta = meta,
        **toolchain.attributes
    )
