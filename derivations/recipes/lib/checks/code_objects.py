"""Fails unless a file, or the files of a folder, hold GPU code for exactly $gfx."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("llvm", type=Path, help="the folder of LLVM's tools")
parser.add_argument("top", type=Path)
parser.add_argument("--none", action="store_true", help="expect no GPU code at all")
arguments = parser.parse_args()

BUNDLE_ALIGNMENT = 4096
BUNDLE_MAGIC = (b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB")
TARGET = re.compile(r"(?:amdgcn-amd-amdhsa--|^arch +)(gfx\S+)", re.MULTILINE)
KERNELS = re.compile(r"(gfx[0-9a-f]+).*\.(?:co|hsaco)$")
CATALOGUES = re.compile(r"^TensileLibrary.*?(gfx[0-9a-f]+).*\.(?:dat|yaml)$")


def ask(tool: str, *words: str | Path) -> str:
    return subprocess.check_output([arguments.llvm / tool, *words], text=True)


def unpadded(bundle: bytes) -> bytes:
    """The bundler takes the padding after a compressed bundle for damage."""
    if not bundle.startswith(b"CCOB"):
        return bundle
    version = int.from_bytes(bundle[4:6], "little")
    size = bundle[8:12] if version == 2 else bundle[8:16]
    return bundle[: int.from_bytes(size, "little")]


def in_bundles(file: Path, scratch: Path) -> list[set[str]]:
    """HIP leaves a bundle, perhaps compressed, for each source file."""
    ask("llvm-objcopy", "-O", "binary", "-j", ".hip_fatbin", file, scratch)
    section = scratch.read_bytes()
    # It is read-only, like the file that it came from.
    scratch.unlink()
    aligned = range(0, len(section), BUNDLE_ALIGNMENT)
    starts = [at for at in aligned if section.startswith(BUNDLE_MAGIC, at)]
    found: list[set[str]] = []
    for start, end in zip(starts, [*starts[1:], len(section)], strict=True):
        scratch.write_bytes(unpadded(section[start:end]))
        said = ask("clang-offload-bundler", "--list", "--type=o", f"--input={scratch}")
        found.append(set(TARGET.findall(said)))
    return found


def held_by(file: Path) -> list[set[str]]:
    with file.open("rb") as opened:
        header = opened.read(20)
    if header[:4] != b"\x7fELF" or header[18:] != b"\x3e\0":
        return []
    sections = ask("llvm-readelf", "--sections", file)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "scratch")
        if " .hip_fatbin " in sections:
            return in_bundles(file, scratch)
        if " .llvm.offloading " in sections:
            # It writes OpenMP's images out beside the file.
            scratch.symlink_to(file.absolute())
            return [set(TARGET.findall(ask("llvm-objdump", "--offloading", scratch)))]
    return []


wanted = set() if arguments.none else set(os.environ["gfx"].split(","))
paths = [arguments.top, *sorted(arguments.top.rglob("*"))]
files = [path for path in paths if path.is_file() and not path.is_symlink()]
holdings = [(file, found) for file in files for found in held_by(file)]
for file, found in holdings:
    if found != wanted:
        sys.exit(f"{file} holds code for {sorted(found)}, not for {sorted(wanted)}")

# Tensile keeps its kernels and their catalogues in files named after processors.
for kind, pattern in [("catalogues", CATALOGUES), ("kernel files", KERNELS)]:
    named = {name[1] for file in files if (name := pattern.search(file.name))}
    if named and named != {target.split(":")[0] for target in wanted}:
        sys.exit(f"the {kind} are for {sorted(named)}, not for {sorted(wanted)}")
if wanted and not holdings and not named:
    sys.exit(f"{arguments.top} holds no GPU code; if so meant, pass kernels = False")
