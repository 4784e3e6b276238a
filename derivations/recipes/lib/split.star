"""A library as NAME-host, one NAME-TARGET for each GPU, and a step that links them.

Each step runs the project's own build, on an SDK whose clang is scripts/split/compiler.py. The last is a
whole build for the gfx set, which takes an object from a part only for the same job on the same files.
"""

load("//bootstrap/v1/toolchain.star", "ENV", "LINKS", "SHELL", "tools")
load("//lib/compilers.star", "OWN_COPIES")
load("//lib/shell.star", "merge", "words")

_INTERFACE = source("scripts/interface.py")
_SCRIPTS = source("scripts/split")
_WORK = "/build/.split"

def splitting_sdk(sdk):
    """Every way to compile, be it CMake's, hipcc or a Makefile's, ends in the file that this replaces."""
    return derivation(
        name = "split-sdk",
        shell = SHELL,
        links = LINKS,
        env = ENV,
        phases = {
            "install": merge("$out", [sdk]) + OWN_COPIES + f"""
cd $out/lib/llvm/bin
clang=$(readlink clang)
mv $clang clang-launcher
cat > $clang <<END
#!/bin/bash
[ -n "\\$RSTORE_SPLIT" ] || exec -a "\\$0" $PWD/clang-launcher "\\$@"
exec {tools}/bin/python3 -E -S -X pycache_prefix=/tmp/split-python \\$RSTORE_SPLIT_COMPILER $PWD/clang-launcher "\\$0" "\\$@"
END
chmod +x $clang
""",
        },
    )

def follows_gfx(dep):
    return any(["kernels" in one.meta for one in [dep] + dep.deps])

def interfaces(deps):
    """`deps`, which holds their own `deps` too, with a stand-in for each that differs by gfx set."""
    made = {}
    for dep in sorted([dep for dep in deps if follows_gfx(dep)], key = lambda dep: len(dep.deps)):
        below = [path for one in dep.deps if str(one) in made for path in [one, made[str(one)]]]
        script = "python3 %s %s" % (_INTERFACE, words([dep] + below))
        made[str(dep)] = derivation(name = dep.name + "-interface", shell = SHELL, links = LINKS, env = ENV, phases = {"install": script})
    return [made.get(str(dep), dep) for dep in deps]

def _in_step(phases, setting):
    """What a project compiles as it configures is only a probe, and often has a random name."""
    return {name: script if name.endswith(("unpack", "configure")) else setting + script for name, script in phases.items()}

def _setting(moving):
    """`moving` are the dependencies that have one path in the parts, and another in the last step."""
    return "export RSTORE_SPLIT_COMPILER=%s/compiler.py RSTORE_SPLIT_OUT=$out RSTORE_SPLIT_DEPS='%s'\n" % (_SCRIPTS, " ".join([str(dep) for dep in moving]))

def _split_as(step):
    return f"export CCACHE_DISABLE=1 RSTORE_SPLIT='{step}'\n"

_WHOLE = "export RSTORE_SPLIT=whole\n"

def _until_finish(phases):
    return {name: script for name, script in phases.items() if not name.endswith("finish")}

# The project may refuse a part's targets and yet build for the gfx set. A signal is no refusal.
_MAY_GIVE_UP = f"""
mkdir -p {_WORK}
if [ -e {_WORK}/whole ]; then exit 0; fi
give_up() {{
  if [ $1 = 0 ] || [ $1 -gt 128 ] || [ -e {_WORK}/broken ]; then exit $1; fi
  # Nor is a full disk.
  head -c 128M /dev/zero > {_WORK}/room || exit $1
  rm {_WORK}/room
  echo 'note: this part is left empty, and the link step builds in its place'
  touch {_WORK}/whole
  exit 0
}}
trap 'give_up $?' EXIT
trap 'exit 143' HUP INT TERM
"""

def _part(phases, moving, step, first):
    steps = _in_step(_until_finish(phases), _setting(moving) + _split_as(step))
    return {name: first + script for name, script in steps.items()} | {"part": f"python3 {_SCRIPTS}/conclude.py part"}

def host_phases(moving, insist):
    """This and the next three return what `toolchain` takes as `adapt`."""
    return lambda phases: _part(phases, moving, "host", "" if insist else _MAY_GIVE_UP)

def target_phases(moving, insist, host, target):
    first = "" if insist else f"if [ -e {host}/whole ]; then exit 0; fi" + _MAY_GIVE_UP
    return lambda phases: _part(phases, moving, "target %s %s" % (target.split(":")[0], host), first)

def link_phases(moving, insist, host, targets):
    step = _split_as(" ".join(["link"] + [str(part) for part in [host] + targets]))
    setting = _setting(moving) + f"if [ -e {host}/whole ]; then\n{_WHOLE}else\n{step}fi\n"
    compare = "python3 %s/conclude.py %s %s" % (_SCRIPTS, "insist" if insist else "warn", host)

    # The other phases keep their order, and those of `finish` come last.
    return lambda phases: _in_step(_until_finish(phases), setting) | {"compare": compare} | {
        name: script
        for name, script in phases.items()
        if name.endswith("finish")
    }

def whole_phases(moving):
    return lambda phases: _in_step(phases, _setting(moving) + _WHOLE)

SPLIT_CHECK = """
if [ -e $out/not-split ]; then
  cat $out/not-split
  echo 'error: its host code, its kernels or its list of files depend on the set of targets, or on $out; mend that, or leave `split` out'
  exit 1
fi
"""
