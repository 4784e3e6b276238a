"""A compiler launcher that lets LLVM build in CMake's unity batches.

Most of a stock build goes into parsing the same headers again, but LLVM is not
written for batches: files reuse each other's private names. So a batch is compiled
in as few parts as will do, and the parts are joined into the object that Ninja asked
for. The files in $BATCH_CLASHES give the part of each source known to clash. A new
clash, such as a site's patch may bring, is found by a failed compile and logged in
those files' form.

Usage: batch.py COMPILER ARGUMENT...
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT_PATH = re.compile(r".*?/((?:llvm|clang|lld|mlir|flang)/.*)")
# GCC gives no column far into a large batch.
ERROR = re.compile(r"([^\s:]+)(?::\d+)+: (?:fatal )?error: ")


def listed_name(source: str) -> str:
    """How the lists of clashes name a source file."""
    found = PROJECT_PATH.match(os.path.normpath(source))
    return found[1] if found else source


def known_parts() -> dict[str, int]:
    lists = os.environ["BATCH_CLASHES"].split(":")
    lines = (line for name in lists for line in Path(name).read_text().splitlines())
    rows = (line.split() for line in lines if line and not line.startswith("#"))
    return {name: int(part) for part, name in rows}


def argument_after(command: list[str], flag: str) -> str:
    return command[command.index(flag) + 1]


def compile_part(
    command: list[str], part: Path, sources: list[str]
) -> subprocess.CompletedProcess[str]:
    # Two lines a source, which `blamed` relies on.
    part.write_text("".join(f'#include "{s}"\n#undef DEBUG_TYPE\n' for s in sources))
    command = command.copy()
    for flag, value in (("-c", f"{part}"), ("-o", f"{part}.o"), ("-MF", f"{part}.d")):
        command[command.index(flag) + 1] = value
    return subprocess.run(
        ["ccache", *command, "-fdiagnostics-color=never"],
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        check=False,
    )


def blamed(diagnostics: str, part: Path, sources: list[str]) -> list[str]:
    """The sources to move to a later part: at least one, and never the first."""
    included_from = re.compile(rf"from \S*{re.escape(part.name)}:(\d+)")
    current = sources[0]
    culprits: set[str] = set()
    for line in diagnostics.splitlines():
        if found := included_from.search(line):
            current = sources[(int(found[1]) - 1) // 2]
        elif found := ERROR.match(line):
            culprits.add(found[1] if found[1] in sources else current)
    return [s for s in sources[1:] if s in culprits] or sources[len(sources) // 2 :]


def compile_batch(command: list[str], batch: Path) -> int:
    known = known_parts()
    waiting: dict[int, list[str]] = {}
    for source in re.findall(r'^#include "(.*)"', batch.read_text(), re.MULTILINE):
        waiting.setdefault(known.get(listed_name(source), 1), []).append(source)

    parts: list[Path] = []
    while waiting:
        number = min(waiting)
        sources = sorted(waiting.pop(number))
        part = batch.with_suffix(f".part{number}{batch.suffix}")
        while (result := compile_part(command, part, sources)).returncode != 0:
            # A compiler that crashed or was killed has found no clash.
            if len(sources) == 1 or not ERROR.search(result.stderr):
                sys.stderr.write(result.stderr)
                return result.returncode
            for source in blamed(result.stderr, part, sources):
                print(f"new clash: {number + 1} {listed_name(source)}")
                sources.remove(source)
                waiting.setdefault(number + 1, []).append(source)
        parts.append(part)

    # Ninja would compile again whatever depends on a file written during the compile.
    dependencies = "".join(
        Path(f"{part}.d").read_text().replace(part.name, batch.name) for part in parts
    )
    Path(argument_after(command, "-MF")).write_text(dependencies)
    objects = [f"{part}.o" for part in parts]
    output = argument_after(command, "-o")
    if len(objects) == 1:
        shutil.copyfile(objects[0], output)
        return 0
    # --unique keeps sections apart, so that the linker can still drop unused code.
    return subprocess.call(["ld", "-r", "--unique", "-o", output, *objects])


def main(command: list[str]) -> int:
    source = Path(argument_after(command, "-c"))
    if source.name.startswith("unity_"):
        return compile_batch(command, source)
    return subprocess.call(["ccache", *command])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
