"""Prints the build system of the project in the current folder."""

import re
import sys
from pathlib import Path

# A build adds files that would tell of another.
ANSWER = Path("/build/build-system")

SIGNS = {
    "cmake": ["CMakeLists.txt"],
    "meson": ["meson.build"],
    "configure": ["configure", "configure.ac"],
    "make": ["GNUmakefile", "makefile", "Makefile"],
}


def text_of(name: str) -> str:
    return Path(name).read_text("utf-8-sig", "replace") if Path(name).is_file() else ""


def detect() -> str:
    found = [s for s, signs in SIGNS.items() if any(Path(f).is_file() for f in signs)]
    # A Makefile is ready to run, and configure.ac is not.
    if "make" in found and "configure" in found and not Path("configure").exists():
        found.remove("configure")
    project, setup = text_of("pyproject.toml"), text_of("setup.py")
    # Any project may keep its formatter's settings in pyproject.toml.
    if setup or re.search(
        r"^\[(project|build-system|tool\.poetry)\]", project, re.MULTILINE
    ):
        drives_them = re.search(
            "cmake|scikit.build|skbuild|meson", project + setup, re.IGNORECASE
        )
        if drives_them or found in ([], ["make"]):
            return "python"
    if not found:
        held = ", ".join(sorted(path.name for path in Path().iterdir())[:20])
        sys.exit(
            f"error: the source holds no CMakeLists.txt, meson.build, configure, Makefile, pyproject.toml or setup.py, but {held}; give `folder`, or your own `phases`"
        )
    return found[0]


if not ANSWER.exists():
    system = detect()
    print(f'the build system is "{system}"; `build` chooses another', file=sys.stderr)
    ANSWER.write_text(system)
print(ANSWER.read_text())
