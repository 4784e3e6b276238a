"""Fails unless $out's ELF files would load on a host that has only RHEL 8's glibc.

Usage: linkage.py [LIBRARY...]

A LIBRARY is one that only compilers load. Users' programs may load any other, and then
the host's libstdc++ may be there first, so RHEL 8's must do.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

OUT = Path(os.environ["out"])
GLIBC = re.compile(
    r"(ld-linux-x86-64|lib(anl|c|dl|m|mvec|pthread|resolv|rt|util))\.so\.\d"
)
NEWEST = {
    "GLIBC": (2, 28),
    "GLIBCXX": (3, 4, 25),
    "CXXABI": (1, 3, 11),
    "GCC": (7, 0, 0),
}

problems: list[str] = []
seen: set[tuple[Path, bool]] = set()


def examine(file: Path, inherited: list[str], in_users_process: bool) -> None:
    # Outside the store lie externals, whose needs the host meets.
    if (file, in_users_process) in seen or not file.is_relative_to(OUT.parent):
        return
    seen.add((file, in_users_process))
    said = subprocess.check_output(["objdump", "-p", file], text=True)
    if re.search(r"^ +RUNPATH ", said, re.MULTILINE):
        problems.append(f"{file} has DT_RUNPATH, which LD_LIBRARY_PATH overrules")
    own = ":".join(re.findall(r"^ +RPATH +(\S+)", said, re.MULTILINE))
    folders = own.replace("$ORIGIN", str(file.parent)).split(":") + inherited
    wanted = said.partition("Version References:")[2]
    for kind, version in re.findall(r" (GLIBC|GLIBCXX|CXXABI|GCC)_([\d.]+)\n", wanted):
        too_new = tuple(map(int, version.split("."))) > NEWEST[kind]
        if too_new and (in_users_process or kind == "GLIBC"):
            problems.append(f"{file} needs {kind}_{version}, which RHEL 8 lacks")
    for name in re.findall(r"^ +NEEDED +(\S+)", said, re.MULTILINE):
        places = [Path(f, name) for f in folders if f and Path(f, name).exists()]
        if places:
            examine(places[0], folders, in_users_process)
        elif not GLIBC.fullmatch(name):
            problems.append(f"{file} needs {name}, which is not on its run path")


for file in sorted(OUT.rglob("*")):
    if file.is_file() and not file.is_symlink():
        with file.open("rb") as opened:
            header = opened.read(20)
        if header[:4] == b"\x7fELF" and header[16:] in (b"\2\0\x3e\0", b"\3\0\x3e\0"):
            is_library = ".so" in file.suffixes
            examine(
                file, [], is_library and not file.name.startswith(tuple(sys.argv[1:]))
            )

sys.exit("\n".join(problems) or 0)
