"""Copies to $out what a build needs of a library, less what follows the gfx set.

Usage: interface.py LIBRARY [DEPENDENCY INTERFACE]...

Its content is then the same for every set, so what was compiled against it is not compiled again.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

LIBRARY, OUT = Path(sys.argv[1]), Path(os.environ["out"])
# By name, since links within the store are relative.
NAMES = [Path(path).name for path in [sys.argv[1], str(OUT), *sys.argv[2:]]]
RENAMED = dict(zip(NAMES[::2], NAMES[1::2]))
# Kernels in files of their own, and what describes them.
FOR_ONE_TARGET = re.compile(r"gfx[0-9a-f]{3,}.*\.(co|dat|hsaco|yaml)$")
# A signal would be taken for a kill, at which a part does not give way to a whole build.
EXIT_WITH_1 = """
    mov $231, %eax
    mov $1, %edi
    syscall
    .section .note.GNU-stack, ""
"""


def renamed(content: bytes) -> bytes:
    for old, new in RENAMED.items():
        content = content.replace(os.fsencode(old), os.fsencode(new))
    return content


def stub(library: Path, made: Path) -> None:
    """A shared library with the same names, whose functions only end the program."""
    said = subprocess.check_output(["objdump", "-p", library], text=True)
    soname = re.findall(r"^ +SONAME +(\S+)", said, re.MULTILINE)
    listing = ["nm", "--dynamic", "--defined-only", "--without-symbol-versions"]
    rows = subprocess.check_output([*listing, library], text=True).splitlines()
    names = {row.split()[2] for row in rows if row.split()[1] != "A"}
    # Clang's own names may hold a hash of the targets.
    own = sorted(name for name in names if not name.startswith("__hip_"))
    labels = "".join(f'.globl "{name}"\n"{name}":\n' for name in own)
    Path("stub.s").write_text(labels + EXIT_WITH_1)
    subprocess.check_call(["as", "stub.s", "-o", "stub.o"])
    options = [f"-soname={name}" for name in soname]
    subprocess.check_call(["ld", "-shared", *options, "stub.o", "-o", made])


for path in sorted(LIBRARY.rglob("*")):
    copy = OUT / path.relative_to(LIBRARY)
    if FOR_ONE_TARGET.search(path.name):
        continue
    if path.is_symlink():
        copy.symlink_to(os.fsdecode(renamed(os.fsencode(path.readlink()))))
    elif path.is_dir():
        copy.mkdir()
    else:
        content = path.read_bytes()
        if ".so" in path.suffixes and content.startswith(b"\x7fELF"):
            stub(path, copy)
        else:
            copy.write_bytes(content if b"\0" in content else renamed(content))
            copy.chmod(path.stat().st_mode)
