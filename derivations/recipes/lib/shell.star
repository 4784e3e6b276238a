"""Pieces of shell text that recipes share."""

_DESCRIBE = source("scripts/describe.py")
_FINISH = source("scripts/finish.py")
_MERGE = source("scripts/merge.py")
_PATCH = source("scripts/apply_patches.py")
_REPLACE = source("scripts/replace.py")
_UNPACK = source("scripts/unpack.py")

def quote(text):
    """One shell word. `$out` in it is still the output."""
    return "'" + str(text).replace("'", "'\\''").replace("$out", "'$out'") + "'"

def words(texts):
    return " ".join([quote(text) for text in texts])

def write(file, lines):
    return "rm -f %s\nprintf '%%s\\n' %s > %s\n" % (file, words(lines), file)

def gfx_list(gfx):
    return "mkdir -p $out/share/rstore\n" + write("$out/share/rstore/gfx", gfx)

def describe(version):
    """Writes rocm.pc and the list of libraries, for modules."""
    return f"python3 {_DESCRIBE} {version}\n"

def replace(file, old, new):
    """Replaces literal text in a file, and fails if there is none. It is for paths: a fix is a patch."""
    return "python3 %s %s\n" % (_REPLACE, words([file, old, new]))

def unpack(src, into, signs = [], only = []):
    """Makes the folder `into` of a folder or an archive, whose top holds one of the paths `signs`."""

    # Tar credits a file to the first name that matches, and `cmake` matches `llvm/cmake` too.
    only = sorted(only, key = lambda folder: -folder.count("/"))
    return "python3 %s %s --signs %s --only %s\n" % (_UNPACK, words([src, into]), words(signs), words(only))

def apply_patches(patches):
    """Applies each at the current folder, and fails unless it fits exactly."""
    return "python3 %s %s\n" % (_PATCH, words(patches)) if patches else ""

def merge(folder, trees):
    """Links the files of `trees` into `folder`."""
    return "python3 %s %s\n" % (_MERGE, words([folder] + trees))

def finish(strip, search, opens = [], forget = []):
    """Strips $out and sets its run paths."""
    return "python3 %s --strip %s --search %s --opens %s --forget %s\n" % (
        _FINISH,
        strip,
        words(search),
        words(opens),
        words(forget),
    )
