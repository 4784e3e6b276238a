"""Makes a library that was built on a newer system load on RHEL 8's glibc and libstdc++.

Usage: backport.py LIBRARY RUNTIME

It makes RUNTIME, which holds our libstdc++ and what glibc has gained, and binds LIBRARY to it under a
symbol version of their own. So neither takes the place of the host's, as with a static libstdc++.
"""

import mmap
import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

LIBRARY, RUNTIME = map(Path, sys.argv[1:])
NEWEST_GLIBC, OLDEST_GLIBC = (2, 28), "GLIBC_2.2.5"
# A newer glibc has given these a new version, and they take the same arguments as ever.
UNCHANGED = re.compile(r"dl(open|sym|error)|log|pow|pthread_(once|rwlock_\w+)")
OF_STD = re.compile(r"_Z[A-Z]*(St|S[abdios]|9__gnu_cxx)")

ANY_VERSION, HIDDEN, SYMBOL_SIZE, VISIBILITY_AT = 1, 2, 24, 5
NEED = struct.Struct("<HHIII")
VERSION = struct.Struct("<IHHII")


def ask(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def is_too_new(version: str) -> bool:
    number = re.fullmatch(r"GLIBC_([\d.]+)", version)
    return bool(number and tuple(map(int, number[1].split("."))) > NEWEST_GLIBC)


class Symbols(NamedTuple):
    """By their numbers in LIBRARY."""

    from_runtime: dict[int, str]
    from_any_glibc: list[int]
    # Its own instances of the standard library's templates, which work only with RUNTIME.
    to_hide: list[int]


def read_symbols() -> Symbols:
    found = Symbols({}, [], [])
    said = ask("readelf", "-W", "--dyn-syms", LIBRARY)
    row = r"^ *(\d+):.* (UND|\d+) ([^@\s]+)@*(\S*)"
    for number, section, name, version in re.findall(row, said, re.MULTILINE):
        if section != "UND":
            if OF_STD.match(name):
                found.to_hide.append(int(number))
        elif is_too_new(version) and UNCHANGED.fullmatch(name):
            found.from_any_glibc.append(int(number))
        elif is_too_new(version) or version.startswith(("GLIBCXX_", "CXXABI_")):
            found.from_runtime[int(number)] = name
    return found


def make_runtime(names: list[str]) -> None:
    """The link fails if it lacks one of them."""
    listed = "".join(f"{name}; " for name in names)
    Path("exports").write_text(f"{RUNTIME.name} {{ global: {listed} local: *; }};")
    RUNTIME.parent.mkdir(parents=True, exist_ok=True)
    compile = ["-O2", "-fPIC", "-shared", str(Path(__file__).with_name("newer.cpp"))]
    link = ["--version-script=exports", "--no-undefined-version", "--no-as-needed"]
    # The loader joins unique symbols with the host's, whatever their versions.
    link += [f"-soname={RUNTIME.name}", "--no-gnu-unique"]
    link += [f"--undefined={name}" for name in names]
    options = [f"-Wl,{option}" for option in link]
    libraries = ["-static-libstdc++", "-ldl", "-lpthread"]
    subprocess.check_call(["clang++", *compile, *options, *libraries, "-o", RUNTIME])


def elf_hash(name: str) -> int:
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value


def rebind(image: mmap.mmap, symbols: Symbols) -> None:
    said = ask("readelf", "-WS", LIBRARY)
    places = re.findall(r"\] (\.\S+) +\S+ +\w+ (\w+)", said)
    start = {name: int(offset, 16) for name, offset in places}

    def text(offset: int) -> str:
        at = start[".dynstr"] + offset
        return image[at : image.find(b"\0", at)].decode()

    def chain(form: struct.Struct, at: int) -> Iterator[tuple[int, tuple[int, ...]]]:
        while True:
            entry = form.unpack_from(image, at)
            yield at, entry
            if not entry[-1]:
                return
            at += entry[-1]

    oldest = image.find(f"{OLDEST_GLIBC}\0".encode(), start[".dynstr"])
    for need, (_, _, file, first, _) in chain(NEED, start[".gnu.version_r"]):
        for at, (_, flags, index, name, rest) in chain(VERSION, need + first):
            if text(file) == RUNTIME.name:
                name, own = file, index
            elif is_too_new(text(name)):
                name = oldest - start[".dynstr"]
            VERSION.pack_into(image, at, elf_hash(text(name)), flags, index, name, rest)
    versions = dict.fromkeys(symbols.from_any_glibc, ANY_VERSION)
    for number, index in (versions | dict.fromkeys(symbols.from_runtime, own)).items():
        struct.pack_into("<H", image, start[".gnu.version"] + 2 * number, index)
    for number in symbols.to_hide:
        image[start[".dynsym"] + number * SYMBOL_SIZE + VISIBILITY_AT] = HIDDEN


symbols = read_symbols()
make_runtime(sorted(symbols.from_runtime.values()))
ask("patchelf", "--replace-needed", "libstdc++.so.6", RUNTIME.name, LIBRARY)
with LIBRARY.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as mapped:
    rebind(mapped, symbols)
