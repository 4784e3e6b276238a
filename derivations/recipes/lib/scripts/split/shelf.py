"""A folder of objects, each of which serves only the same job on the same files.

Entries are compressed, so that the store neither rewrites their paths nor keeps what those name.
"""

import hashlib
import json
import os
import re
import zlib
from typing import NamedTuple

from jobs import Job

WORK = "/build/.split"

# Not from $out, which a project may set to something of its own.
_OUT = os.environ["RSTORE_SPLIT_OUT"]
_STORE = os.path.dirname(_OUT) + "/"
_EMBEDS = re.compile(rb"incbin|\.include\b|#[ \t]*embed", re.IGNORECASE)
_HAS_INCLUDE = re.compile(rb"__has_(?:include|embed)\w*[ \t]*\([^)]*\)")
_DIRECTIVE = re.compile(rb"#[ \t]*(?:if|elif|include|define)(?:.*\\\r?\n)*.*")
_QUOTED = re.compile(rb'["<]([\w./+-]+)\\?[">]')


class Entry(NamedTuple):
    code: bytes
    # What follows the colon in the compiler's rule for Make.
    headers: str


def key(job: Job) -> str:
    return hashlib.sha256(os.fsencode("\0".join([os.getcwd(), *job]))).hexdigest()


def _may_differ(path: str) -> bool:
    """A store path names its content."""
    return path.startswith(_OUT) or not path.startswith(_STORE)


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _listed(headers: str) -> list[str]:
    words = re.findall(r"(?:\\[ #]|\S)+", headers.replace("\\\n", " "))
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def _names(job: Job, headers: list[str]) -> list[str]:
    """Those under which the job may have looked for a file, even in vain.

    No list of headers shows `__has_include`, `.incbin`, or a header that would hide another.
    """
    texts = [_read(path) for path in headers if _may_differ(path)]
    # A dependency's header may look for a file of the project's, or be the macro that embeds one.
    others = [_read(path) for path in headers if not _may_differ(path)]
    embeds = any(b"incbin" in text for text in others)
    if not embeds and not any(map(_EMBEDS.search, texts)):
        texts = [b" ".join(_DIRECTIVE.findall(text)) for text in texts]
    texts += [b" ".join(_HAS_INCLUDE.findall(text)) for text in others]
    texts.append(os.fsencode(" ".join(job)))
    names = {name.decode() for text in texts for name in _QUOTED.findall(text)}
    names |= {"/".join(path.split("/")[-n:]) for path in headers for n in (1, 2)}
    return sorted(name for name in names if not name.startswith("/") or _is_made(name))


def _is_made(path: str) -> bool:
    return path.startswith(("/build/", "/tmp/"))


def _state(job: Job, headers: list[str], names: list[str]) -> str:
    """A hash of every file that the job did read or could have, outside the store."""
    files = {path for path in headers if _may_differ(path)}
    given = {word.rpartition("=")[2] for word in job if _may_differ(word)}
    given = {word for word in given if _may_differ(word)}
    folders = {os.path.dirname(path) for path in files} | given | {""}
    for folder in [it for it in folders if os.path.isdir(it or ".")]:
        held = {*os.listdir(folder or "."), "", ".", ".."}
        files |= {os.path.join(folder, n) for n in names if n.split("/")[0] in held}
    state = hashlib.sha256()
    for path in sorted(filter(os.path.isfile, files | given)):
        state.update(os.fsencode(path) + b"\0" + hashlib.sha256(_read(path)).digest())
    return state.hexdigest()


def take(shelves: list[str], job: Job) -> Entry | None:
    for path in filter(os.path.exists, [f"{shelf}/{key(job)}" for shelf in shelves]):
        record, _, code = zlib.decompress(_read(path)).partition(b"\0")
        headers, names, state = json.loads(record)
        if _state(job, _listed(headers), names) == state:
            return Entry(code, headers)
    return None


def put(shelves: list[str], job: Job, entry: Entry) -> None:
    if not shelves:
        return
    headers = _listed(entry.headers)
    names = _names(job, headers)
    record = json.dumps([entry.headers, names, _state(job, headers, names)])
    packed = zlib.compress(record.encode() + b"\0" + entry.code, 1)
    for shelf in shelves:
        # A team shares its compiler cache.
        usual = os.umask(0o002)
        os.makedirs(shelf, exist_ok=True)
        os.umask(usual)
        staged = f"{shelf}/.{os.urandom(8).hex()}"
        with open(staged, "wb") as file:
            file.write(packed)
        os.rename(staged, f"{shelf}/{key(job)}")
