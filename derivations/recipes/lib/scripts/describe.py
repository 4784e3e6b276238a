"""Writes what modules tell other tools of the SDK in $out: rocm.pc, and its libraries.

Usage: describe.py VERSION
"""

import os
import re
import sys
from pathlib import Path

out, version = Path(os.environ["out"]), sys.argv[1]


def write(name: str, text: str) -> None:
    (out / name).parent.mkdir(parents=True, exist_ok=True)
    (out / name).unlink(missing_ok=True)
    (out / name).write_text(text)


def version_in(package: Path) -> str:
    for file in sorted(package.glob("*[Vv]ersion.cmake")):
        text = file.read_text(errors="replace")
        if found := re.search(r'set\(PACKAGE_VERSION "([\w.+-]+)"', text):
            return found[1]
    return version


PKG_CONFIG = f"""prefix=${{pcfiledir}}/../..
Name: ROCm
Description: The HIP runtime and the libraries beside it
Version: {version}
Cflags: -I${{prefix}}/include -D__HIP_PLATFORM_AMD__
Libs: -L${{prefix}}/lib -Wl,--disable-new-dtags,-rpath,${{prefix}}/lib -lamdhip64
"""

for name in ["rocm", "rocm-" + ".".join(version.split(".")[:2])]:
    write(f"lib/pkgconfig/{name}.pc", PKG_CONFIG)
packages = [path for path in sorted(out.glob("lib/cmake/*")) if path.is_dir()]
write(
    "share/rstore/libraries", "".join(f"{p.name} {version_in(p)}\n" for p in packages)
)
