"""Shell text that ties clang and hipcc to $out, whatever the ROCm variables say."""

load("//bootstrap/v1/toolchain.star", "GCC_TRIPLE", "TRIPLE")
load("//lib/shell.star", "write")

# From the folder of the configuration files to the prefix.
_TOP = "<CFGDIR>/../../.."
_LIB = "<CFGDIR>/../lib"

def _quietly(arguments):
    return ["--start-no-unused-arguments"] + arguments + ["--end-no-unused-arguments"]

def _when_linking(arguments):
    """Since version 20, the driver drops a line that starts with `$` unless it links. Only -Wl and -l work there."""
    return ["$" + argument for argument in arguments]

def _for_a_host(host_gcc, folders, for_linker, for_search):
    return (
        [f"--target={TRIPLE}"] +
        for_search(["-fuse-ld=lld", "-frtlib-add-rpath"]) +
        for_linker(["-Wl,--disable-new-dtags"]) +
        # The driver's own folders come after the host's and after LIBRARY_PATH.
        for_search([f"-L{folder}" for folder in folders]) +
        for_linker([f"-Wl,-rpath,{folder}" for folder in folders]) +
        (["--gcc-toolchain=" + host_gcc] if host_gcc else [])
    )

def on_a_host(major, host_gcc, with_hip):
    """Clang's settings for host code on a user's machine."""
    folders = [_LIB] + ([f"{_TOP}/lib"] if with_hip else [])
    return _for_a_host(host_gcc, folders, _when_linking if major >= 20 else _quietly, _quietly)

def check_host_gcc(host_gcc):
    is_plain = all([c.isalnum() or c in "/+-._@" for c in host_gcc.elems()])
    if host_gcc and not (host_gcc.startswith("/") and is_plain):
        fail("the option host_gcc takes an absolute path of letters, digits and +-._@, not " + repr(host_gcc))

def clang_settings(host, with_hip, cuda = None):
    """To be run in the folder of clang's real path. `host` is for host code."""
    paths = [f"--rocm-device-lib-path={_TOP}/amdgcn/bitcode"]
    if with_hip:
        paths += [f"--rocm-path={_TOP}", f"--hip-path={_TOP}"]
    if cuda:
        paths.append(f"--cuda-path={cuda}")
    return "".join(
        [write(f"{name}.cfg", paths) for name in ["clang", "clang++"]] +
        [write(f"{triple}.cfg", host) for triple in [TRIPLE, GCC_TRIPLE]],
    )

def flang_settings(host_gcc, device_libs):
    """To be run in the folder of flang's real path. They hide clang's, some of which flang refuses."""
    settings = _for_a_host(host_gcc, [_LIB], _when_linking, list) + [f"--rocm-device-lib-path={device_libs}/amdgcn/bitcode"]
    return "".join([write(f"{triple}-flang.cfg", settings) for triple in [TRIPLE, GCC_TRIPLE]])

def _wrapper(name, program, settings):
    """Writes bin/NAME, which runs `program` after the shell lines `settings`."""
    return write(f"bin/{name}", ["#!/bin/sh"] + settings + [f'exec {program} "$@"']) + f"chmod +x bin/{name}\n"

def flang_wrapper(program, cuda):
    """Flang has no --cuda-path, and takes the toolkit whose ptxas is first on PATH."""
    return _wrapper("flang", program, [f'export PATH="{cuda}/bin:$PATH"'] if cuda else [])

def hip_wrapper(name, program, gfx, clang_prefix):
    targets = ",".join(gfx)
    return _wrapper(name, program, [
        "unset DEVICE_LIB_PATH HIP_COMPILER HIP_DEVICE_LIB_PATH HIP_RUNTIME HSA_PATH",
        "export ROCM_PATH=$out HIP_PATH=$out HIP_ROCCLR_HOME=$out HIP_LIB_PATH=$out/lib HIP_PLATFORM=amd",
        f"export HIP_CLANG_PATH={clang_prefix}/lib/llvm/bin",
        f'export HCC_AMDGPU_TARGET="${{HCC_AMDGPU_TARGET:-{targets}}}"',
    ])
