"""A compiler launcher that spares a HIP file without kernels its pass for each GPU.

Clang compiles such a file for every target, and then leaves the results out of its
object. So each file is first compiled for the host alone, unless it is named after
kernels, and again in full only if that object asks for GPU code.

Usage: host_first.py COMPILER ARGUMENT...
"""

import subprocess
import sys
from pathlib import Path

command = ["ccache", *sys.argv[1:]]
source, output = (Path(command[command.index(flag) + 1]) for flag in ["-c", "-o"])
if "kernels" not in source.name:
    status = subprocess.call([*command, "--offload-host-only"])
    if status or b"__hip_fatbin" not in output.read_bytes():
        sys.exit(status)
sys.exit(subprocess.call(command))
