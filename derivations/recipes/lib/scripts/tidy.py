"""Makes what a project has installed in $out independent of the sandbox that built it."""

import argparse
import os
import re
import sys
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--python", type=Path, required=True, help="with pyvenv.cfg")
parser.add_argument("--tools", nargs="*", default=[], help="prefixes that hosts lack")
parser.add_argument("--deps", nargs="*", default=[], type=Path)
arguments = parser.parse_args()

OUT = Path(os.environ["out"])
MODULES = "lib/python3.12/site-packages"
TOOLS = "(?:" + "|".join(map(re.escape, arguments.tools)) + ")"


def add_python() -> None:
    """Its bin/python3 finds its modules, and its dependencies'."""
    (OUT / "bin").mkdir(exist_ok=True)
    for name in ["bin/python3", "pyvenv.cfg"]:
        (OUT / name).symlink_to(arguments.python / name)
    if found := [dep / MODULES for dep in arguments.deps if (dep / MODULES).is_dir()]:
        name = OUT.name.split("-", 1)[1]
        (OUT / MODULES / f"{name}-deps.pth").write_text(
            "".join(f"{f}\n" for f in found)
        )


def for_a_host(file: Path, text: str) -> str:
    if (OUT / MODULES).is_dir() and file.parent == OUT / "bin":
        python = f"{OUT}/bin/python3"
        text = re.sub(rf"{TOOLS}/bin/python[\d.]*(?![\w-])", python, text)
        # Older kernels read only 127 bytes of a first line.
        start = f"#!/bin/sh\n'''exec' {python} \"$0\" \"$@\"\n' '''\n"
        text = re.sub(r"\A#! ?(/usr/bin/env )?\S*python[\d.]*\n", start, text)
    text = re.sub(rf"\A#! ?{TOOLS}/bin/(\S+)\n", r"#!/usr/bin/env \1\n", text)
    text = re.sub(rf"\A#! ?{TOOLS}/bin/", "#!/usr/bin/env -S ", text)
    text = re.sub(rf"{TOOLS}/bin/", "", text)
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
        changed = for_a_host(file, content.decode("latin-1")).encode("latin-1")
        if changed != content:
            file.chmod(file.stat().st_mode | 0o200)
            file.write_bytes(changed)
for link in paths:
    if link.suffix == ".la" and link.is_symlink() and not link.exists():
        link.unlink()
if (OUT / MODULES).is_dir():
    add_python()
