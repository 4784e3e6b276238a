"""The jobs that clang's driver would run for a command, grouped by source file."""

import hashlib
import os
import re
from typing import NamedTuple

Job = list[str]

_WORD = r'"((?:[^"\\]|\\.)*)"'
_MAKES_CODE = {"-emit-obj", "-emit-llvm", "-emit-llvm-bc", "-S"}
# With these a job writes or reads more than its object and its headers.
_SIDE_FILES = (
    "-coverage-notes-file",
    "-fembed-offload-object",
    "-fmodule",
    "-ftime-trace",
    "-opt-record-file",
    "-save-temps",
    "-serialize-diagnostic-file",
    "-split-dwarf-output",
    "-stack-usage-file",
)
_LISTS_HEADERS = {"-MP", "-module-file-deps", "-sys-header-deps"}
_NAMES_FILES = {"-MT", "-dependency-file", "-fcuda-include-gpubinary", "-o"}
_NAMES_HEADERS = re.compile(
    r"-I|-(c-|cxx-|objc-|objcxx-)?i(system|dirafter|quote|nclude)"
)


class Kernels(NamedTuple):
    """The two jobs that make one target's code object."""

    compile: Job
    link: Job


class Unit(NamedTuple):
    """The jobs that make one object. Only HIP has the last two."""

    host: Job
    bundle: Job
    kernels: list[Kernels]

    def jobs(self) -> list[Job]:
        before = [job for pair in self.kernels for job in pair]
        return [*before, self.bundle, self.host] if self.bundle else [self.host]


def read(said: str) -> list[Job]:
    """Of what `clang -###` prints."""
    lines = re.finditer(rf"^(?: {_WORD})+$", said, re.MULTILINE | re.DOTALL)
    quoted = [re.findall(_WORD, line[0], re.DOTALL) for line in lines]
    return [[re.sub(r"\\(.)", r"\1", word) for word in job] for job in quoted]


def values(job: Job, option: str) -> list[str]:
    return [job[at + 1] for at, word in enumerate(job[:-1]) if word == option]


def output(job: Job) -> str:
    return "".join(values(job, "-o")[-1:])


def makes_gpu_code(job: Job) -> bool:
    triples = values(job, "-triple") if "-cc1" in job else []
    is_for_gpu = any(not triple.startswith("x86_64") for triple in triples)
    return is_for_gpu and not _MAKES_CODE.isdisjoint(job)


def essence(job: Job) -> Job:
    """Without the words that say where its results go, and where its GPU code lies."""
    kept, words = [], iter(job)
    for word in words:
        if word in _NAMES_FILES:
            next(words)
        elif word not in _LISTS_HEADERS:
            kept.append(word)
    return kept


def with_headers_moved(job: Job, prefixes: dict[str, str]) -> Job:
    """Other words stay, since a path in a macro may end up in the library."""
    moved = list(job)
    for at, word in enumerate(job if "-cc1" in job else []):
        if word.startswith("-I") or _NAMES_HEADERS.fullmatch(job[at - 1]):
            for old, new in prefixes.items():
                moved[at] = moved[at].replace(old, new)
    return moved


def _is_plain(job: Job, scratch: str) -> bool:
    """Whether it makes one object of one source, and nothing else."""
    return (
        job[1:2] == ["-cc1"]
        and "-emit-obj" in job
        and os.path.isfile(job[-1])
        and not job[-1].startswith(("/dev/", "/proc/"))
        and not output(job).startswith(("-", "/dev/"))
        and not any(w.startswith(_SIDE_FILES) or scratch in w for w in essence(job))
    )


def _unit(host: Job, jobs: list[Job], scratch: str) -> Unit | None:
    fat = values(host, "-fcuda-include-gpubinary")
    if not fat:
        return Unit(host, [], [])
    bundle = next((job for job in jobs if f"-output={fat[0]}" in job), [])
    kernels = [
        Kernels(device, link)
        for link in jobs
        if f"-input={output(link)}" in bundle
        for device in jobs
        if makes_gpu_code(device)
        and _is_plain(device, scratch)
        and output(device) in link
    ]
    # The bundler's first input stands for the host.
    inputs = sum(word.startswith("-input=") for word in bundle)
    return Unit(host, bundle, kernels) if len(kernels) == inputs - 1 else None


def units(jobs: list[Job], scratch: str) -> list[Unit]:
    """Those that can be taken apart. `scratch` is the folder of the driver's temporary files."""
    hosts = [job for job in jobs if _is_plain(job, scratch) and not makes_gpu_code(job)]
    return [unit for host in hosts if (unit := _unit(host, jobs, scratch))]


def give_lasting_id(unit: Unit, scratch: str) -> str:
    """Clang names symbols after a hash of the command, and so of the targets. This one is of the host's job."""
    words = [word for word in essence(unit.host) if not word.startswith("-cuid=")]
    made = "" if scratch in output(unit.host) else output(unit.host)
    text = os.fsencode("\0".join([os.getcwd(), made, *words]))
    option = "-cuid=" + hashlib.sha256(text).hexdigest()[:16]
    for job in unit.jobs():
        job[:] = [option if word.startswith("-cuid=") else word for word in job]
    return option
