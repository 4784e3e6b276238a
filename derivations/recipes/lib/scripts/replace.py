"""Replaces literal text in a file, and fails if there is none to replace.

Usage: replace.py FILE OLD NEW
"""

import os
import sys
from pathlib import Path

file = Path(sys.argv[1])
old, new = map(os.fsencode, sys.argv[2:])
text = file.read_bytes()
if old not in text:
    sys.exit(f"{file}: error: the text to replace is not there: {sys.argv[2]}")
file.write_bytes(text.replace(old, new))
