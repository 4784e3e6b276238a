"""Makes what a project has installed in $out independent of the sandbox that built it."""

import argparse
import os
import re
import shlex
import sys
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--python", type=Path, required=True, help="with pyvenv.cfg")
parser.add_argument("--tools", nargs="*", default=[], help="prefixes that hosts lack")
parser.add_argument("--deps", nargs="*", default=[], type=Path)
arguments = parser.parse_args()

OUT = Path(os.environ["out"])
NAME = OUT.name.split("-", 1)[1]
MODULES = "lib/python3.12/site-packages"
TOOLS = "(?:" + "|".join(map(re.escape, arguments.tools)) + ")"
# Installers write the second form in place of a long first line.
PYTHON_SCRIPT = re.compile(rb"\A#!(.*python.*|/bin/sh\n'''exec' .*python.*\n' ''')\n")


def add_python() -> None:
    """Its bin/python3 finds its modules, and its dependencies'."""
    (OUT / "bin").mkdir(exist_ok=True)
    for script in [f for f in (OUT / "bin").iterdir() if not f.is_symlink()]:
        if script.is_file() and PYTHON_SCRIPT.match(script.read_bytes()):
            run_by_own_python(script)
    for name in ["bin/python3", "pyvenv.cfg"]:
        (OUT / name).symlink_to(arguments.python / name)
    if found := [dep / MODULES for dep in arguments.deps if (dep / MODULES).is_dir()]:
        paths = "".join(f"{folder}\n" for folder in found)
        (OUT / MODULES / f"{NAME}-deps.pth").write_text(paths)


def run_by_own_python(script: Path) -> None:
    """A first line cannot name it, since older kernels read only 127 bytes of one."""
    moved = OUT / "libexec" / NAME / script.name
    moved.parent.mkdir(parents=True, exist_ok=True)
    moved.write_bytes(PYTHON_SCRIPT.sub(b"#\n", script.read_bytes()))
    script.unlink()
    script.write_text(
        f'#!/bin/sh\nexec {OUT}/bin/python3 {shlex.quote(str(moved))} "$@"\n'
    )
    script.chmod(0o755)


def for_a_host(text: str) -> str:
    text = re.sub(rf"\A#! ?{TOOLS}/bin/(\S+)\n", r"#!/usr/bin/env \1\n", text)
    text = re.sub(rf"\A#! ?{TOOLS}/bin/", "#!/usr/bin/env -S ", text)
    text = re.sub(rf"{TOOLS}/bin/|-L{TOOLS}/static", "", text)
    return re.sub(
        rf"{TOOLS}/[\w./-]*sysroot/[\w./]*/lib(\w+)\.(?:so|a)\b", r"-l\1", text
    )


def is_needless(file: Path, content: bytes) -> bool:
    """Libtool's files name the compiler's folders, and every package's info/dir would clash."""
    is_libtools = file.suffix == ".la" and b"libtool library file" in content
    return is_libtools or file == OUT / "share/info/dir"


paths = [path for path in OUT.rglob("*") if path.is_symlink() or not path.is_dir()]
if not paths:
    sys.exit(
        "error: nothing was installed; see that the project installs into its prefix, or replace the phase `install`"
    )
for file in [path for path in paths if not path.is_symlink() and path.is_file()]:
    content = file.read_bytes()
    if is_needless(file, content):
        file.unlink()
    elif b"\0" not in content:
        changed = for_a_host(content.decode("latin-1")).encode("latin-1")
        if changed != content:
            file.chmod(file.stat().st_mode | 0o200)
            file.write_bytes(changed)
for link in paths:
    if link.suffix == ".la" and link.is_symlink() and not link.exists():
        link.unlink()
if (OUT / MODULES).is_dir() and not (OUT / "bin/python3").exists():
    add_python()
