"""Makes a writable folder of a source: a folder, a tar archive or a zip file.

An archive may have one top folder or none. Its signs tell which, and of several top
folders none is taken for the source.
"""

import argparse
import os
import shutil
import stat
import subprocess
import sys
import zipfile
from pathlib import Path, PurePosixPath
from typing import NoReturn

parser = argparse.ArgumentParser()
parser.add_argument("source", type=Path)
parser.add_argument("into", type=Path)
parser.add_argument("--signs", nargs="*", default=[], help="the top holds one of them")
parser.add_argument("--only", nargs="*", default=[], help="folders of an archive")
arguments = parser.parse_args()
source: Path = arguments.source
into: Path = arguments.into

# What archivers add of their own.
CLUTTER = ("._", ".DS_Store", "__MACOSX", "pax_global_header")
COMPILED = (b"\x7fELF", b"!<arch>\n")
# In 1980, since a zip file can hold no earlier time.
OLDER, NEWER = 315619200, 315705600


def refuse(reason: str) -> NoReturn:
    sys.exit(f"{source.name.split('-', 1)[-1]}: error: {reason}")


def begins_with(file: Path, magic: bytes | tuple[bytes, ...]) -> bool:
    with file.open("rb") as opened:
        return opened.read(8).startswith(magic)


def extract_zip(root: Path) -> None:
    with zipfile.ZipFile(source) as archive:
        for entry in archive.infolist():
            # Some of Windows' archivers write its own separator.
            name, mode = entry.filename.replace("\\", "/"), entry.external_attr >> 16
            path = root / PurePosixPath(name)
            if not path.resolve().is_relative_to(root.resolve()):
                refuse(f"its entry {name} lies outside it")
            (path if name.endswith("/") else path.parent).mkdir(0o755, True, True)
            if stat.S_ISLNK(mode):
                path.symlink_to(os.fsdecode(archive.read(entry)))
            elif not name.endswith("/"):
                with archive.open(entry) as packed, path.open("wb") as file:
                    shutil.copyfileobj(packed, file)
                # Without modes, only its first line shows that `configure` is to be run.
                runs = mode & 0o100 if mode else begins_with(path, b"#!")
                path.chmod(0o755 if runs else 0o644)


def extract(root: Path) -> None:
    root.mkdir()
    if begins_with(source, (b"PK\3\4", b"PK\5\6")):
        try:
            extract_zip(root)
        except (zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:
            refuse(f"the zip file cannot be read: {error}")
        return
    # The names match at any depth, since the shape is not known yet.
    tar = [
        "tar",
        "-xf",
        str(source),
        "-C",
        str(root),
        "--no-same-owner",
        "--no-anchored",
    ]
    if subprocess.call([*tar, *arguments.only]):
        refuse(
            "it cannot be unpacked; a source is a folder, a tar archive or a zip file"
        )


def top_of(root: Path) -> Path:
    def has_sign(folder: Path) -> bool:
        return any((folder / sign).exists() for sign in arguments.signs)

    entries = sorted(p for p in root.iterdir() if not p.name.startswith(CLUTTER))
    folders = [p for p in entries if p.is_dir() and not p.is_symlink()]
    if not entries:
        refuse("it is empty")
    if has_sign(root):
        return root
    if len(folders) == 1 and (entries == folders or has_sign(folders[0])):
        return folders[0]
    if any(map(has_sign, folders)):
        names = ", ".join(folder.name for folder in folders)
        refuse(f"it has several top folders ({names}); pack the source's alone")
    return root


def make_writable(folder: Path) -> None:
    subprocess.check_call(["chmod", "-R", "u+rwX", folder])


def level_times() -> None:
    """Make then keeps what was generated, like `configure`, and not what was compiled."""
    for folder, _, names in os.walk(into):
        for file in (Path(folder, name) for name in names):
            if not file.is_symlink() and file.is_file():
                time = OLDER if begins_with(file, COMPILED) else NEWER
                os.utime(file, (time, time))


scratch = into.with_name(into.name + ".unpacking")
subprocess.check_call(["rm", "-rf", into, scratch])
if source.is_dir():
    subprocess.check_call(["cp", "-r", f"{source}/.", into])
    make_writable(into)
else:
    extract(scratch)
    make_writable(scratch)
    top = top_of(scratch)
    for part in arguments.only or [""]:
        if not (top / part).exists():
            refuse(f"it has no folder {part}")
        (into / part).parent.mkdir(parents=True, exist_ok=True)
        (top / part).rename(into / part)
    subprocess.check_call(["rm", "-rf", scratch])
level_times()
