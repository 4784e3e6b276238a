"""Shell text that ties a vendor's clang and hipcc to $out. They are left as they are, and get settings."""

load("//bootstrap/v1/toolchain.star", "GCC_TRIPLE", "TRIPLE")
load("//lib/compilers.star", "LLVM_LIB", "TOP", "on_a_host", "quietly")
load("//lib/shell.star", "write")

# Flang would read clang's file for the host, and refuses some of it. Its own name comes first.
_SPARE_FLANG = f"""if [ -e flang ] && [ ! -e {TRIPLE}-flang.cfg ]; then
if [ -e flang.cfg ]; then echo @flang.cfg; fi > {TRIPLE}-flang.cfg
fi
"""

def clang_settings(major, host_gcc):
    """To be run in the folder of clang's real path."""
    paths = [f"--rocm-device-lib-path={TOP}/amdgcn/bitcode", f"--rocm-path={TOP}", f"--hip-path={TOP}"]

    # The driver's own folders come after the host's and after LIBRARY_PATH.
    host = on_a_host(major, host_gcc) + quietly([f"-L{LLVM_LIB}", f"-L{TOP}/lib"]) + (["--gcc-toolchain=" + host_gcc] if host_gcc else [])
    return "".join(
        [write(f"{name}.cfg", paths) for name in ["clang", "clang++"]] +
        [write(f"{triple}.cfg", host) for triple in [TRIPLE, GCC_TRIPLE]] +
        [_SPARE_FLANG],
    )

def hip_wrapper(name, program, gfx):
    """Writes bin/NAME, which runs `program`."""
    targets = ",".join(gfx)
    return write(f"bin/{name}", [
        "#!/bin/sh",
        "unset DEVICE_LIB_PATH HIP_COMPILER HIP_DEVICE_LIB_PATH HIP_RUNTIME HSA_PATH",
        "export ROCM_PATH=$out HIP_PATH=$out HIP_ROCCLR_HOME=$out HIP_LIB_PATH=$out/lib HIP_PLATFORM=amd",
        "export HIP_CLANG_PATH=$out/lib/llvm/bin",
        f'export HCC_AMDGPU_TARGET="${{HCC_AMDGPU_TARGET:-{targets}}}"',
        f'exec {program} "$@"',
    ]) + f"chmod +x bin/{name}\n"
