"""Fails unless $out's own Python can import each of its top modules, if it has any."""

import os
import pkgutil
import subprocess
import sys
from pathlib import Path

out = Path(os.environ["out"])
folders = map(str, out.glob("lib/python3*/site-packages"))
for module in pkgutil.iter_modules(folders):
    # A private one may be meant to fail, as where it is for another system.
    if module.name.isidentifier() and not module.name.startswith("_"):
        command = [str(out / "bin/python3"), "-I", "-c", f"import {module.name}"]
        if subprocess.call(command):
            sys.exit(
                f"error: {module.name} cannot be imported; `deps` may lack a package"
            )
