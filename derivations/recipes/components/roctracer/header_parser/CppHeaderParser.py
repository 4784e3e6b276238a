"""As much of CppHeaderParser's interface as roctracer uses, answered by clang.

roctracer lists the fields of HIP's and HSA's structures to write printers for them.
Neither conda-forge nor Debian has the package that it asks for.
"""

import bisect
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

LINE_MARKER = re.compile(rb'^# \d+ "(.*)"', re.MULTILINE)


class CppParseError(Exception):
    pass


def fields(record: dict[str, Any]) -> list[dict[str, str]]:
    """Less those whose structure is defined in place, which get no printer."""
    inner = record.get("inner", [])
    nested = (node for node in inner if node["kind"] == "RecordDecl")
    own = tuple(f"struct {node.get('name', '(')}" for node in nested if "inner" in node)
    return [
        {"name": field["name"], "type": field["type"]["qualType"]}
        for field in inner
        if field["kind"] == "FieldDecl"
        and "name" in field
        and not field["type"]["qualType"].startswith(own)
    ]


class CppHeader:
    """The structures of a preprocessed C file, less the C library's."""

    def __init__(self, path: str) -> None:
        clang = Path(os.environ["ROCM_PATH"], "bin/amdclang")
        dump = [str(clang), "-w", "-fsyntax-only", "-Xclang", "-ast-dump=json", path]
        declarations = json.loads(subprocess.check_output(dump))["inner"]
        markers = list(LINE_MARKER.finditer(Path(path).read_bytes()))
        self.classes: dict[str, dict[str, dict[str, list[dict[str, str]]]]] = {}
        for number, node in enumerate(declarations):
            if node["kind"] != "RecordDecl" or not node.get("completeDefinition"):
                continue
            at = bisect.bisect(markers, node["loc"]["offset"], key=re.Match.start)
            if re.search(rb"/(hip|hsa)/", markers[at - 1][1]):
                # A structure without a tag is named by its typedef.
                name = node.get("name") or declarations[number + 1]["name"]
                self.classes[name] = {"properties": {"public": fields(node)}}
