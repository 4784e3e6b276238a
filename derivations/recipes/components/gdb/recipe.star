"""GDB, which reaches AMD's GPUs through rocdbgapi. It is the GNU project's, not AMD's fork."""

load("//bootstrap/v1/toolchain.star", "CLANG_FLAGS", "TRIPLE")
load("//lib/checks.star", "standard_checks")
load("//lib/cmake.star", "FORGET_GCC", "changed", "stack_derivation")
load("//lib/release.star", "version_of")
load("//lib/shell.star", "apply_patches", "finish", "unpack")

# With Python, so that libstdc++'s and users' pretty-printers work as in the host's GDB.
_LIBRARIES = conda(
    name = "gdb-libraries",
    lock = "libraries.lock",
    specs = ["expat", "gmp", "liblzma-devel", "mpfr", "ncurses", "python=3.12", "zlib", "zstd"],
)

_OPTIONS = " ".join([
    f"--build={TRIPLE}", f"--enable-targets={TRIPLE},amdgcn-amd-amdhsa", "--enable-64-bit-bfd", "--with-amd-dbgapi",
    "--enable-tui", "--with-curses", "--with-expat", "--with-lzma", "--with-system-zlib", "--with-zstd",
    f"--with-gmp={_LIBRARIES}", f"--with-mpfr={_LIBRARIES}", f"--with-python={_LIBRARIES}/bin/python3",
    # The host's debug information and pretty-printers.
    "--with-separate-debug-dir=/usr/lib/debug",
    "--with-auto-load-dir='$debugdir:$datadir/auto-load:/usr/share/gdb/auto-load'",
    "--with-auto-load-safe-path='$debugdir:$datadir/auto-load:/usr/share/gdb/auto-load'",
    "--disable-gdbserver", "--disable-libctf", "--disable-nls", "--disable-sim", "--disable-unit-tests", "--disable-werror",
    "--disable-build-warnings", "--without-guile",
])

def gdb(stack, packages):
    """It is built by `llvm` and not by the SDK, so that no change to a wrapper compiles it again."""
    llvm, dbgapi, chosen = stack.llvm, packages["rocdbgapi"], changed(stack, "gdb", stack.release.sources["gdb"], "")
    flags = " ".join(CLANG_FLAGS)
    folders = [f"{dbgapi}/lib", f"{_LIBRARIES}/lib"]
    return stack_derivation(
        stack,
        "gdb",
        {"version": version_of(stack.release, "gdb"), "license": "GPL-3.0-or-later", "description": "The debugger, also called rocgdb"},
        env = {
            "CCACHE_COMPILERCHECK": f"string:{llvm}",
            "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime,pch_defines,time_macros",
            "CC": f"ccache {llvm}/bin/clang {flags}",
            "CXX": f"ccache {llvm}/bin/clang++ {flags}",
            "CFLAGS": f"-O2 -w {FORGET_GCC}",
            "CXXFLAGS": f"-O2 -w {FORGET_GCC}",
            "CPPFLAGS": f"-isystem {_LIBRARIES}/include",
            "LDFLAGS": " ".join(["-fuse-ld=lld -static-libstdc++ -static-libgcc"] + [f"-L{folder} -Wl,-rpath,{folder}" for folder in folders]),
            "PKG_CONFIG_PATH": f"{_LIBRARIES}/lib/pkgconfig",
            # Every file gets this flag, so with a store path ccache would miss them all for a new rocdbgapi.
            "AMD_DBGAPI_CFLAGS": "-I/build/dbgapi/include",
            "AMD_DBGAPI_LIBS": "-lrocm-dbgapi",
        },
        phases = {
            "unpack": unpack(chosen.source, "source", signs = ["gdb/configure"]) + "cd source\n" + apply_patches(chosen.patches) + chosen.edits,
            "configure": f"ln -s {dbgapi} dbgapi\nmkdir build\ncd build\n../source/configure --prefix=$out {_OPTIONS}",
            "build": "make -C build MAKEINFO=true all-gdb",
            "install": """
make -C build/gdb MAKEINFO=true install-only SUBDIRS=data-directory
cd $out
rm -r include
ln -s gdb bin/rocgdb
""" + finish(f"{llvm}/bin/llvm-strip", search = folders),
        },
        checks = standard_checks() | {
            "knows-amds-gpus": """
for target in gfx90a gfx942 gfx1100; do
  $out/bin/rocgdb -batch -ex "set architecture amdgcn:$target"
done
$out/bin/rocgdb -batch -ex 'show debug amd-dbgapi-lib log-level'
""",
            "runs-python": "test $($out/bin/gdb -batch -ex 'python import gdb.printing, json; print(6 * 7)') = 42",
        },
        resources = {"memory": "1 GiB", "time": "30min"},
    )
