"""`rocm_vendor`: AMD's tarballs or binary ROCm packages as one prefix. None of their scripts is run."""

load("//bootstrap/v1/toolchain.star", "ENV", "GCC_TRIPLE", "LINKS", "SHELL", "cxx_runtime", "tools")
load("//lib/checks.star", "AS_ON_A_HOST")
load("//lib/compilers.star", "check_host_gcc")
load("//lib/shell.star", "describe", "gfx_list", "words")
load("//lib/site_tools.star", "declarations")
load("//lib/system_libraries.star", "system_libraries")
load("//lib/trials.star", "hip_trial", "openmp_trial")
load("//lib/vendor_compilers.star", "clang_settings", "hip_wrapper")

_SCRIPTS = source("//lib/scripts/vendor")

def _compilers(gfx, host_gcc):
    [old, new] = [clang_settings(major, host_gcc) for major in [19, 20]]
    openmp, hip = openmp_trial(), hip_trial()
    wrappers = "".join([
        f"if [ -e bin/{name} ]; then\nmv bin/{name} bin/{name}.vendor\n" +
        hip_wrapper(name, f"$out/bin/{name}.vendor", gfx) + "fi\n"
        for name in ["hipcc", "hipconfig"]
    ])
    return f"""
if [ -e $out/lib/llvm/bin/clang ]; then
cd $out/lib/llvm/bin
if ls ../lib/clang | grep -q '^1'; then
{old}else
{new}fi
cd $out
{wrappers}
if [ -e $out/bin/hipcc ]; then {hip}fi
if [ -n "$(find $out/lib/llvm/lib/ -maxdepth 2 -name libomptarget.so)" ]; then {openmp}fi
fi
"""

def _checks(version, host_libraries, libraries_only):
    # Any program of glibc's brings the host's own into the sandbox. Only checks name it.
    glibc = external(name = "glibc", path = "/usr", files = ["bin/getconf"], runnable = True)

    # These stand in for the libraries that are usually left to the host.
    as_here = f"{glibc}/bin/getconf GNU_LIBC_VERSION\nexport LD_LIBRARY_PATH={cxx_runtime}/lib:{system_libraries}/lib:{tools}/lib\n"
    kind, allowed = "libraries" if libraries_only else "whole", words(host_libraries)

    # They run in the order of their names, so the plainest cause is told first.
    return {
        "contents": f"python3 {_SCRIPTS}/check_contents.py {version} {kind}",
        "host-libraries": f"python3 {_SCRIPTS}/check_needs.py {allowed}",
        "loads": as_here + f"python3 {_SCRIPTS}/check_loading.py",
    } | ({} if libraries_only else {"makes-kernels": as_here + AS_ON_A_HOST + f"python3 {_SCRIPTS}/check_compiling.py {version}"})

def _is_for(file, gfx):
    """A name such as amdrocm-blas10.2 needs the packages of every GPU."""
    if not file.name.startswith("amdrocm") or "-gfx" not in file.name:
        return True
    processor = "gfx" + file.name.split("-gfx")[1].replace("_", "-").split("-")[0]
    return processor in [target.split(":")[0] for target in gfx]

def _check_sources(archives, repositories, names):
    if type(archives) != "list" or any([type(archive) == "string" for archive in archives]):
        fail("archives takes a list such as [download(\"https://...\")]")
    if not archives and not repositories:
        fail("give archives, or repositories and packages")
    if names and not repositories:
        fail("packages and per_gfx need repositories")

def _absent(files, per_gfx, gfx):
    """What to say of the per-GPU packages that the lock lacks, and whether it stops the build."""
    names = [pattern.replace("{gfx}", target.split(":")[0]).split("=")[0] for pattern in per_gfx for target in gfx]
    absent = [name for name in names if not any([file.name.startswith(name) for file in files])]
    said = "the repositories have no " + ", ".join(absent)

    # The older ones are only tuning data, but these hold all of a GPU's libraries.
    is_locked = any([file.name.startswith("amdrocm") and file.name.split(".")[-1] in ["rpm", "deb"] for file in files])
    is_vital = is_locked and any([name.startswith("amdrocm") for name in absent])
    return struct(note = {"note": said} if absent else {}, refusal = said if is_vital else None)

def rocm_vendor(
        *,
        version,
        gfx,
        archives = [],
        repositories = [],
        packages = [],
        name = "rocm-vendor",
        lock = None,
        keys = [],
        unsigned = False,
        per_gfx = [],
        host_packages = [],
        host_libraries = ["libgcc_s.so.1", "libstdc++.so.6"],
        host_gcc = "",
        libraries_only = False,
        finish = "",
        checks = {}):
    """One prefix of AMD's tarballs, or of packages and all that they need. Run `rstore lock` after a change.

    version: the release, such as "10.2.0". Any other is refused.
    archives: AMD's distribution tarballs, each a `download` or a `source`.
    repositories: each an RPM repository's URL, or "deb URL SUITE COMPONENT". Earlier ones win.
    packages: names, or "NAME=VERSION".
    gfx: options.gfx.
    name, lock: of the output, and of the lock file if not NAME-VERSION.lock.
    keys: each "FINGERPRINT FILE": an OpenPGP key that may sign the repositories, and its URL or path.
    unsigned: True if the repositories have no signature, or a list of those that have none.
    per_gfx: names in which {gfx} stands for a processor.
    host_packages: packages to leave to the host.
    host_libraries: libraries that it may load from the host, beside glibc. `*` stands for anything.
    host_gcc: the prefix of the GCC whose C++ library the compilers use, if not the host's.
    libraries_only: whether it is meant to have no compiler.
    finish: shell text, run last in $out.
    checks: more scripts by name. One with the name of a standard check replaces it.
    """
    if len(version.split(".")) < 2 or not all([number.isdigit() for number in version.split(".")]):
        fail("version takes a ROCm release such as \"6.4.1\", not " + repr(version))
    check_host_gcc(host_gcc)
    _check_sources(archives, repositories, packages + per_gfx)
    files = [] if not repositories else repository_packages(
        lock = lock or f"{name}-{version}.lock",
        repositories = repositories,
        names = packages,
        version = version,
        keys = keys,
        unsigned = repositories if unsigned == True else unsigned or [],
        per_gfx = per_gfx,
        host_packages = host_packages,
        gfx = gfx,
    )
    absent = _absent(files, per_gfx, gfx)
    inputs = words(archives + [file for file in files if _is_for(file, gfx)])
    return derivation(
        name = name,
        shell = SHELL,
        links = LINKS,
        env = ENV,
        phases = {
            "unpack": f"rm -rf root && python3 {_SCRIPTS}/extract.py root {inputs}",
            "install": f"""
python3 {_SCRIPTS}/lay_out.py root {version}
python3 {_SCRIPTS}/tie_comgr.py {GCC_TRIPLE}-gcc
python3 {_SCRIPTS}/run_paths.py
""",
            "configure": _compilers(gfx, host_gcc) + gfx_list(gfx) + describe(version),
            "finish": "cd $out\n" + finish,
        },
        checks = _checks(version, host_libraries, libraries_only) | checks,
        gfx = gfx,
        unsupported = absent.refusal,
        meta = absent.note | declarations(version = version, gfx = gfx, is_whole = True) | {
            "version": version,
            "stack": version,
            "description": f"ROCm {version}, from binary packages",
        },
    )
