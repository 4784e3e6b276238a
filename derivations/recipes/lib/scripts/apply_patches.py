"""Applies patches at the current folder, as `patch -p1` does, but only where they fit.

Left alone, `patch` undoes one that is already applied, and drops lines of context until
one fits somewhere. Line ends are made those of the file that a hunk changes.

Usage: apply_patches.py PATCH...
"""

import codecs
import io
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

HUNK = re.compile(rb"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
PATCH = ["patch", "-p1", "--force", "--fuzz=0", "--binary", "--no-backup-if-mismatch"]


def lines_of(patch: bytes) -> list[bytes]:
    """As they were before an editor saved them."""
    if patch.startswith(codecs.BOM_UTF16_LE):
        patch = patch.decode("utf-16").encode()
    lines = io.BytesIO(patch.removeprefix(codecs.BOM_UTF8)).readlines()
    if lines and not lines[-1].endswith(b"\n"):
        lines[-1] += b"\n"
    header = next((line for line in lines if line.startswith((b"diff ", b"--- "))), b"")
    if header.endswith(b"\r\n"):
        return [re.sub(rb"\r\n$", b"\n", line) for line in lines]
    return lines


def ended_like(file: bytes, hunk: list[bytes]) -> list[bytes]:
    old = [line[1:] or line for line in hunk if line[:1] in b" -\n"]
    first = old[0] if old else b"\n"
    is_crlf = first.replace(b"\n", b"\r\n") in file and not (
        old and b"\n" + b"".join(old) in b"\n" + file
    )
    if not is_crlf:
        return hunk
    return [
        # A line before `\ No newline` has no end in the file.
        line if after.startswith(b"\\") else re.sub(rb"\r?\n$", b"\r\n", line)
        for line, after in zip(hunk, [*hunk[1:], b""], strict=True)
    ]


def fitted(lines: list[bytes]) -> Iterator[bytes]:
    file, at = b"", 0
    while at < len(lines):
        line, at = lines[at], at + 1
        yield line
        if line.startswith((b"--- ", b"+++ ")):
            name = line[4:].split(b"\t")[0].strip().partition(b"/")[2]
            path = Path(os.fsdecode(name))
            before = file if line.startswith(b"+") else b""
            file = path.read_bytes() if path.is_file() else before
        elif counts := HUNK.match(line):
            (old, new), start = map(int, counts.groups(b"1")), at
            while at < len(lines) and (old > 0 or new > 0 or lines[at][:1] == b"\\"):
                old -= lines[at][:1] not in b"+\\"
                new -= lines[at][:1] not in b"-\\"
                at += 1
            # Editors strip the space that marks an empty line of context.
            hunk = [b" \n" if line == b"\n" else line for line in lines[start:at]]
            yield from ended_like(file, hunk)


def run(patch: bytes, *options: str) -> tuple[bool, str]:
    ran = subprocess.run(
        [*PATCH, *options],
        input=patch,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    return ran.returncode == 0, ran.stdout.decode(errors="replace")


def is_applied(patch: bytes) -> bool:
    """Where it fits both ways, the way that fits at its own line numbers is believed."""
    undoes, said_back = run(patch, "--dry-run", "--reverse")
    if not undoes or not re.search(rb"^(@@|\*{15})", patch, re.MULTILINE):
        return False
    fits, said = run(patch, "--dry-run")
    only_adds = not re.search(rb"^(-(?!-- |- $)|! )", patch, re.MULTILINE)
    is_in_place = "(offset " not in said_back
    return not fits or is_in_place and ("(offset " in said or only_adds)


def problem_with(patch: bytes) -> str | None:
    if not patch.strip():
        return "the patch is empty"
    if is_applied(patch):
        return "the patch is already applied; leave it out"
    fits, said = run(patch)
    print(said, end="", flush=True)
    if fits:
        return None
    if "different line endings" in said:
        return "the patch does not fit the source, whose line ends (CRLF or LF) differ"
    return "the patch does not fit the source, and fuzz is refused; make it again for this one"


for path in map(Path, sys.argv[1:]):
    if problem := problem_with(b"".join(fitted(lines_of(path.read_bytes())))):
        sys.exit(f"{path.name.split('-', 1)[-1]}: error: {problem}")
