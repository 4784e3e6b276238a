"""Real packages from Debian's sources, for each build system. Try `rstore build docs/examples#xxhash`."""

load("@rocm//package.star", "package")

# CMake
fmt = package(
    name = "fmt",
    source = download(
        urls = ["debian:pool/main/f/fmtlib/fmtlib_9.1.0+ds1.orig.tar.gz"],
        sha256 = "84ce1c2d0be3a9863935137969dcec6970125caac032f82474640bfc81463583",
    ),
    args = ["-DFMT_DOC=OFF", "-DFMT_TEST=OFF"],
    files = ["lib/libfmt.so"],
)

# Meson
fribidi = package(
    name = "fribidi",
    source = download(
        urls = ["debian:pool/main/f/fribidi/fribidi_1.0.8.orig.tar.bz2"],
        sha256 = "94c7b68d86ad2a9613b4dcffe7bbeb03523d63b5b37918bdf2e4ef34195c1e6c",
    ),
    args = ["-Ddocs=false"],
    commands = ["fribidi --version"],
)

# configure
libev = package(
    name = "libev",
    source = download(
        urls = ["debian:pool/main/libe/libev/libev_4.33.orig.tar.gz"],
        sha256 = "507eb7b8d1015fbec5b935f34ebed15bf346bed04a11ab82b8eee848c4205aea",
    ),
    files = ["lib/libev.so", "include/ev.h"],
)

# A plain Makefile
xxhash = package(
    name = "xxhash",
    source = download(
        urls = ["debian:pool/main/x/xxhash/xxhash_0.8.1.orig.tar.gz"],
        sha256 = "3bb6b7d6f30c591dd65aaaff1c8b7a5b94d81687998ca9400082c739a690436c",
    ),
    commands = ["xxh32sum < /dev/null | grep ^02cc5d05"],
)

# Python, with an extension in C
markupsafe = package(
    name = "markupsafe",
    source = download(
        urls = ["debian:pool/main/m/markupsafe/markupsafe_2.1.2.orig.tar.gz"],
        sha256 = "abcabc8c2b26036d62d4c746381a6f7cf60aafcc653198ad678306986b09450d",
    ),
    commands = ["python3 -c 'import markupsafe._speedups'"],
)

# Python, on another package
jinja = package(
    name = "jinja",
    source = download(
        urls = ["debian:pool/main/j/jinja2/jinja2_3.1.2.orig.tar.gz"],
        sha256 = "31351a702a408a9e7595a8fc6150fc3f43bb6bf7e319770cbc0db9df9437e852",
    ),
    deps = [markupsafe],
)

def packages(options):
    return {one.name: one for one in [fmt, fribidi, libev, xxhash, markupsafe, jinja]}
