"""Fails if a file or link in $out names a TOOL, which would then be in its closure.

Usage: no_build_tools.py TOOL...
"""

import os
import sys
from pathlib import Path

out = Path(os.environ["out"])
tools = [Path(tool).name.partition("-") for tool in sys.argv[1:]]

problems: list[str] = []
for path in sorted(out.rglob("*")):
    if path.is_symlink():
        text = bytes(path.readlink())
    elif path.is_file():
        text = path.read_bytes()
    else:
        continue
    problems += [
        f"{path.relative_to(out)}: error: it names {name}, which only builds need"
        for digits, _, name in tools
        if digits.encode() in text
    ]
sys.exit("\n".join(problems) or 0)
