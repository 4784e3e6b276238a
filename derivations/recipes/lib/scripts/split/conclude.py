"""Ends a step of a split build, once the project has installed into $out.

Usage: conclude.py part
       conclude.py warn|insist HOST
"""

import os
import shutil
import sys
from pathlib import Path

WORK, OUT = Path("/build/.split"), Path(os.environ["out"])
WHOLE = "whole"


def lines(file: Path) -> set[str]:
    return set(os.fsdecode(file.read_bytes()).splitlines()) if file.exists() else set()


def write(file: Path, text: set[str]) -> None:
    file.write_bytes(os.fsencode("".join(f"{line}\n" for line in sorted(text))))


def installed() -> set[str]:
    return {str(path.relative_to(OUT)) for path in OUT.rglob("*")}


def keep_part() -> None:
    """Puts what the step has compiled in place of what it has installed."""
    files = installed()
    for folder, _, _ in os.walk(OUT):
        os.chmod(folder, 0o755)
    for path in OUT.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    if (WORK / WHOLE).exists():
        (OUT / WHOLE).touch()
        return
    write(OUT / "installed", files)
    (OUT / "objects").mkdir()
    for entry in WORK.glob("objects/[!.]*"):
        shutil.copyfile(entry, OUT / "objects" / entry.name)


def differences(host: Path) -> set[str]:
    found = lines(WORK / "missed")
    unused = {path.name for path in host.glob("objects/*")} - lines(WORK / "taken")
    if unused and not found:
        found.add(f"{len(unused)} of the host part's objects are not wanted")
    odd = installed() ^ lines(host / "installed")
    return found | {f"{path} is installed only for some targets" for path in odd}


def compare(host: Path, insists: bool) -> None:
    if (host / WHOLE).exists():
        print(f"note: it was built whole; the log of {host.name[33:]} says why")
    elif found := differences(host):
        print("note: this step has built what the parts could not give:")
        print(*sorted(found), sep="\n")
        if insists:
            write(OUT / "not-split", found)


if sys.argv[1] == "part":
    keep_part()
else:
    compare(Path(sys.argv[2]), insists=sys.argv[1] == "insist")
