"""Stands in clang's place, and runs those of its jobs that belong to this step of a split build.

Usage: compiler.py CLANG NAME ARGUMENT...

RSTORE_SPLIT is the step, and the parts that it draws on:

    host                    keeps each file's host code
    target PROCESSOR HOST   keeps the kernels of each file that has any
    link HOST TARGET...     joins the two, and compiles whatever the parts lack
    whole                   compiles all, with the symbols that a split would give

RSTORE_SPLIT_DEPS is the dependencies whose paths differ from step to step.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from typing import NoReturn

import jobs
import shelf
from jobs import Job, Unit
from shelf import WORK, Entry

CLANG, *COMMAND = sys.argv[1:]
TOOLS = os.path.dirname(CLANG)
STEP, *PARTS = os.environ.pop("RSTORE_SPLIT").split()
PROCESSOR = PARTS.pop(0) if STEP == "target" else ""
# Clang reads their headers through these links, so that every step runs the same jobs.
DEPS = {
    path: f"{WORK}/deps/{number}"
    for number, path in enumerate(os.environ["RSTORE_SPLIT_DEPS"].split())
}
# With --compiler-cache. Ccache itself would answer before this program could keep anything.
LASTING = [os.environ["CCACHE_DIR"] + "/split"] if "CCACHE_DIR" in os.environ else []

# A bundle of no code objects, so that the parts' programs link and run.
NO_KERNELS = b"__CLANG_OFFLOAD_BUNDLE__" + bytes(8)


def run(job: Job) -> None:
    if status := subprocess.call(job):
        # A kill says nothing of whether the project can be split.
        if status < 0:
            note("broken", job[-1])
        sys.exit(1)


def write(path: str, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)


def note(list_name: str, line: str) -> None:
    with open(f"{WORK}/{list_name}", "ab") as file:
        file.write(os.fsencode(line + "\n"))


def compile_anew(job: Job, scratch: str) -> Entry:
    code, rule = f"{scratch}/code", f"{scratch}/rule"
    listing = ["-dependency-file", rule, "-MT", "rule", "-sys-header-deps"]
    if status := subprocess.call([*job, "-o", code, *listing]):
        # A whole build would fail on the same kernels, or be killed as this was.
        if status < 0 or jobs.makes_gpu_code(job):
            note("broken", job[-1])
        sys.exit(1)
    with open(code, "rb") as made, open(rule, "rb") as listed:
        return Entry(made.read(), os.fsdecode(listed.read()).removeprefix("rule:"))


def obtain(whole_job: Job, scratch: str) -> Entry:
    job, is_for_gpu = jobs.essence(whole_job), jobs.makes_gpu_code(whole_job)
    if entry := shelf.take([f"{part}/objects" for part in PARTS], job):
        note("taken", shelf.key(job))
        return entry
    if STEP == "link":
        processor = jobs.values(job, "-target-cpu")[0]
        what = f"the {processor} code" if is_for_gpu else "the host code"
        note("missed", f"{what} of {job[-1]} is not as in the parts")
    is_own = STEP == ("target" if is_for_gpu else "host")
    keep = [f"{WORK}/objects"] if is_own else []
    if not (entry := shelf.take(LASTING, job)):
        entry, keep = compile_anew(job, scratch), keep + LASTING
    shelf.put(keep, job, entry)
    return entry


def bundle_of(unit: Unit, scratch: str) -> str:
    """The file of the unit's GPU code."""
    bundle = jobs.values(unit.host, "-fcuda-include-gpubinary")[0]
    if STEP == "link":
        for device, link in unit.kernels:
            write(jobs.output(device), obtain(device, scratch).code)
            run(link)
        run(unit.bundle)
        return bundle
    for device, _ in unit.kernels:
        if jobs.values(device, "-target-cpu") == [PROCESSOR]:
            obtain(device, scratch)
    write(bundle, NO_KERNELS)
    return bundle


def join(code: bytes, symbol: str, bundle: str, made: str, scratch: str) -> None:
    """Gives host code its bundle, as clang would have laid it out."""
    text = f"""
        .section .note.GNU-stack, "", @progbits
        .section .hip_fatbin, "a", @progbits
        .p2align 12
        .globl {symbol}
        .hidden {symbol}
        {symbol}: .incbin "{bundle}"
    """
    host, source, gpu = [f"{scratch}/{name}" for name in ["host.o", "gpu.s", "gpu.o"]]
    write(host, code)
    write(source, text.encode())
    assemble = ["-cc1as", "-triple", "x86_64-unknown-linux-gnu", "-filetype", "obj"]
    run([f"{TOOLS}/clang-real", *assemble, source, "-o", gpu])
    run([f"{TOOLS}/ld.lld", "-r", host, gpu, "-o", made])


def make(unit: Unit, scratch: str) -> None:
    code, headers = obtain(unit.host, scratch)
    made = jobs.output(unit.host)
    # Clang leaves out the GPU code of a file whose host code does not ask for it.
    if unit.bundle and (asks := re.search(rb"(__hip_fatbin(_[0-9a-f]+)?)\0", code)):
        join(code, asks[1].decode(), bundle_of(unit, scratch), made, scratch)
    else:
        write(made, code)
    rule = " ".join(jobs.values(unit.host, "-MT")) + ":" + headers
    for file in jobs.values(unit.host, "-dependency-file"):
        write("/dev/stdout" if file == "-" else file, os.fsencode(rule))


def ask_driver(scratch: str) -> list[Job]:
    # It would run nothing, and a pipe can be read only once.
    if any(word == "-###" or word.startswith("@/dev/") for word in COMMAND):
        return []
    asked = subprocess.run(
        [COMMAND[0], "-###", *COMMAND[1:]],
        executable=CLANG,
        env=os.environ | {"TMPDIR": scratch},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    said = os.fsdecode(asked.stderr)
    is_refused = asked.returncode or re.search(r"^\S+: error: ", said, re.MULTILINE)
    listed = [] if is_refused else jobs.read(said)
    return [jobs.with_headers_moved(job, DEPS) for job in listed]


def cannot_split(job: Job) -> None:
    problem = f"{job[-1]} is compiled for a GPU in a way that cannot be split, such as with OpenMP, -fgpu-rdc, -flto, -v or --genco"
    if STEP == "host":
        sys.exit(f"error: {problem}; `split = False` builds the project whole")
    note("missed", problem)


def carry_out(scratch: str) -> list[str] | None:
    """Does the command's work, or else returns the options with which clang is to do it."""
    listed = ask_driver(scratch)
    # Build systems read what -v prints, so clang itself must run.
    units = [] if "-v" in COMMAND else jobs.units(listed, scratch)
    ours = [job for unit in units for job in unit.jobs()]
    rest = [job for job in listed if not any(job is own for own in ours)]
    if left := [job for job in rest if jobs.makes_gpu_code(job)]:
        cannot_split(left[0])
        return []
    ids = [jobs.give_lasting_id(unit, scratch) for unit in units if unit.bundle]
    if not units or (STEP == "whole" and len(ids) < 2 and not DEPS):
        return ids
    for made in [jobs.output(job) for job in listed if scratch in jobs.output(job)]:
        os.makedirs(os.path.dirname(made), exist_ok=True)
    for job in listed:
        if STEP == "whole" or job in rest:
            run(job)
        elif unit := next((unit for unit in units if unit.host is job), None):
            make(unit, scratch)
    return None


def become_clang(options: list[str]) -> NoReturn:
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(CLANG, [COMMAND[0], *options, *COMMAND[1:]])


os.makedirs(f"{WORK}/deps", exist_ok=True)
for dep, link in DEPS.items():
    with contextlib.suppress(FileExistsError):
        os.symlink(dep, link)
with tempfile.TemporaryDirectory(dir="/tmp") as folder:
    more = carry_out(folder)
if more is not None:
    become_clang(more)
