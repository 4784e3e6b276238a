"""Strips the host's programs and libraries in $out, and gives them exact run paths.

They get DT_RPATH: with DT_RUNPATH, another module's LD_LIBRARY_PATH would replace our
libraries.
"""

import argparse
import os
import subprocess
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--strip", required=True, help="the program that strips")
parser.add_argument("--search", nargs="*", default=[], help="folders of libraries")
parser.add_argument("--opens", nargs="*", default=[], help="always in the run path")
parser.add_argument("--forget", nargs="*", default=[], help="objects named needlessly")
arguments = parser.parse_args()
paths = sorted(Path(os.environ["out"]).rglob("*"))


def is_linked_for_host(file: Path) -> bool:
    with file.open("rb") as opened:
        header = opened.read(20)
    return header[:4] == b"\x7fELF" and header[16:] in (b"\2\0\x3e\0", b"\3\0\x3e\0")


def run_path(file: Path, needed: list[str]) -> str:
    def holds(folder: str, library: str) -> bool:
        return Path(folder.replace("$ORIGIN", str(file.parent)), library).exists()

    # A package may keep libraries of its own in any folder.
    own = [path.parent for path in paths if path.name in needed]
    own.sort(key=lambda folder: folder != file.parent)
    search = list(dict.fromkeys([*arguments.search, *map(str, own)]))
    firsts = {next((f for f in search if holds(f, n)), "") for n in needed}
    return ":".join([f for f in search if f in firsts] + arguments.opens)


def set_run_path(file: Path) -> None:
    # patchelf refuses a static program.
    if " DYNAMIC " not in subprocess.check_output(["readelf", "-lW", file], text=True):
        return
    needed = subprocess.check_output(["patchelf", "--print-needed", file], text=True)
    path = run_path(file, needed.split())
    change = ["--force-rpath", "--set-rpath", path] if path else ["--remove-rpath"]
    subprocess.check_call(["patchelf", *change, file])


for file in paths:
    if file.is_symlink() or not file.is_file() or not is_linked_for_host(file):
        continue
    file.chmod(file.stat().st_mode | 0o200)
    # Unlike --strip-all this keeps .comment, which says which compiler built the file.
    subprocess.check_call([arguments.strip, "--strip-unneeded", file])
    set_run_path(file)
    for stray in arguments.forget:
        digits = Path(stray).name.split("-")[0].encode()
        file.write_bytes(file.read_bytes().replace(digits, b"e" * len(digits)))
