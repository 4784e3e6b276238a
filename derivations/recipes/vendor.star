"""`rocm_vendor`: binary ROCm packages as one prefix. None of their scripts is run."""

load("//bootstrap/v1/toolchain.star", "ENV", "LINKS", "SHELL")
load("//lib/compilers.star", "check_host_gcc")
load("//lib/shell.star", "describe", "gfx_list", "words")
load("//lib/site_tools.star", "declarations")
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
if [ -e $out/lib/llvm/lib/libomptarget.so ]; then {openmp}fi
fi
"""

def _note(files, per_gfx, gfx):
    names = [pattern.replace("{gfx}", target.split(":")[0]) for pattern in per_gfx for target in gfx]
    absent = [name for name in names if not any([file.name.startswith(name) for file in files])]
    return {"note": "the repositories have no " + ", ".join(absent)} if absent else {}

def rocm_vendor(
        *,
        version,
        repositories,
        packages,
        gfx,
        name = "rocm-vendor",
        lock = None,
        per_gfx = [],
        host_packages = [],
        host_libraries = ["libgcc_s.so.1", "libstdc++.so.6"],
        host_gcc = "",
        finish = "",
        checks = {}):
    """One prefix of a repository's packages and all that they need. Run `rstore lock` after a change.

    version: the release, such as "6.4.1". Packages of another stop the build.
    repositories: each an RPM repository's URL, or "deb URL SUITE COMPONENT". Earlier ones win.
    packages: names, or "NAME=VERSION".
    gfx: options.gfx.
    name, lock: of the output, and of the lock file if not NAME-VERSION.lock.
    per_gfx: names in which {gfx} stands for a processor.
    host_packages: packages to leave to the host.
    host_libraries: libraries that it may load from the host, beside glibc.
    host_gcc: the prefix of the GCC whose C++ library the compilers use, if not the host's.
    finish: shell text, run last in $out.
    checks: more scripts by name.
    """
    if len(version.split(".")) < 2 or not all([number.isdigit() for number in version.split(".")]):
        fail("version takes a ROCm release such as \"6.4.1\", not " + repr(version))
    check_host_gcc(host_gcc)
    files = repository_packages(
        lock = lock or f"{name}-{version}.lock",
        repositories = repositories,
        names = packages,
        per_gfx = per_gfx,
        host_packages = host_packages,
        gfx = gfx,
    )
    archives, allowed = words(files), words(host_libraries)
    return derivation(
        name = name,
        shell = SHELL,
        links = LINKS,
        env = ENV,
        phases = {
            "unpack": f"rm -rf root && python3 {_SCRIPTS}/extract.py root {archives}",
            "install": f"python3 {_SCRIPTS}/lay_out.py root {version}\npython3 {_SCRIPTS}/run_paths.py set",
            "configure": _compilers(gfx, host_gcc) + gfx_list(gfx) + describe(version),
            "finish": "cd $out\n" + finish,
        },
        checks = {"host-libraries": f"python3 {_SCRIPTS}/run_paths.py check {allowed}"} | checks,
        gfx = gfx,
        meta = _note(files, per_gfx, gfx) | declarations(version = version, gfx = gfx, is_whole = True) | {
            "version": version,
            "stack": version,
            "description": f"ROCm {version}, from binary packages",
        },
    )
