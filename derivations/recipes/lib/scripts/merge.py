"""Links the files of some trees into one folder.

A link within a tree stays a link within the folder, so `clang++` still leads to the
folder's `clang` after that has been replaced. Of two files at one path the later wins.

Usage: merge.py FOLDER TREE...
"""

import os
import sys
from pathlib import Path


def merge(folder: Path, source: Path, tree: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        place = folder / entry.name
        target = entry
        if entry.is_symlink():
            leads_to = Path(os.path.normpath(source / entry.readlink()))
            target = entry.readlink() if leads_to.is_relative_to(tree) else leads_to
        elif entry.is_dir():
            merge(place, entry, tree)
            continue
        place.unlink(missing_ok=True)
        place.symlink_to(target)


for name in sys.argv[2:]:
    merge(Path(sys.argv[1]), Path(name), Path(name))
