"""Shell text that makes the compilers of a prefix see all of it, whatever the ROCm variables say.

Nothing here names the prefix. Each file finds it from its own real path, and so a prefix or a
generation that merges this one makes its own copy of the files in share/rstore/copies.
"""

load("//bootstrap/v1/toolchain.star", "GCC_TRIPLE", "TRIPLE")
load("//lib/shell.star", "replace", "write")

_WRAPPERS = source("wrappers")

# From the folder of clang's configuration files to the prefix.
TOP = "<CFGDIR>/../../.."
LLVM_LIB = "<CFGDIR>/../lib"

OWN_COPIES = """
cd $out
for path in share/rstore/copies/* $(cat share/rstore/copies/*); do
  rm -rf /build/copy
  cp -rL $path /build/copy
  chmod -R u+w /build/copy
  rm -r $path
  mv /build/copy $path
done
"""

def needs_copies(name, paths):
    return "mkdir -p $out/share/rstore/copies\n" + write(f"$out/share/rstore/copies/{name}", paths)

def _wrapper(name, path):
    return f"rm -f {path}\ninstall -D {_WRAPPERS}/{name} {path}\n"

def quietly(arguments):
    return ["--start-no-unused-arguments"] + arguments + ["--end-no-unused-arguments"]

def _when_linking(arguments, major):
    """Since version 20, the driver drops a line that starts with `$` unless it links. Only -Wl and -l work there."""
    if major >= 20:
        return ["$" + argument for argument in arguments]
    return quietly(arguments)

def _run_path(folders, host_gcc):
    # In a run path, the system's own folders would overrule LD_LIBRARY_PATH for every library.
    of_gcc = [] if host_gcc.rstrip("/") in ["", "/usr"] else [f"{host_gcc}/lib64", f"{host_gcc}/lib"]
    return ["-Wl,--disable-new-dtags"] + [f"-Wl,-rpath,{folder}" for folder in folders + of_gcc]

_FOR_A_HOST = [f"--target={TRIPLE}", "-fuse-ld=lld", "-frtlib-add-rpath"]

def on_a_host(major, host_gcc):
    """Clang's settings for host code on a user's machine."""
    return _FOR_A_HOST + _when_linking(_run_path([LLVM_LIB, f"{TOP}/lib"], host_gcc), major)

def check_host_gcc(host_gcc):
    is_plain = all([c.isalnum() or c in "/+-._@" for c in host_gcc.elems()])
    if host_gcc and not (host_gcc.startswith("/") and is_plain):
        fail("the option host_gcc takes an absolute path of letters, digits and +-._@, not " + repr(host_gcc))
    if "/lib/gcc/" in host_gcc or host_gcc.rstrip("/").split("/")[-1] in ["bin", "g++"] or host_gcc.endswith("/bin/gcc"):
        fail(f"the option host_gcc takes the prefix above GCC's bin and lib, not {host_gcc}")

def tied_clang(release, launcher, *, gfx, host, host_gcc = "", cuda = None):
    """For a prefix that holds LLVM in lib/llvm. `host` is the settings for host code."""
    clang = "clang-%d" % release.major
    paths = [f"--rocm-device-lib-path={TOP}/amdgcn/bitcode"] + ([f"--cuda-path={cuda}"] if cuda else [])
    settings = (
        ["gfx " + target for target in gfx] +
        (["gcc " + host_gcc] if host_gcc else []) +
        ["ignore " + option for option in release.lacking_options]
    )
    programs = [clang, "clang-real", "clang-linker-wrapper"]
    return "".join([
        "cd $out/lib/llvm/bin\n",
        f"mv {clang} clang-real\nln -s {launcher}/bin/launcher {clang}\n",
        "mv clang-offload-bundler clang-offload-bundler-real\n" + _wrapper("clang-offload-bundler", "clang-offload-bundler"),
        _wrapper("rocm_agent_enumerator", "$out/bin/rocm_agent_enumerator"),
        write("launcher.settings", settings),
        needs_copies("clang", ["bin/rocm_agent_enumerator"] + ["lib/llvm/bin/" + name for name in programs]),
    ] + [write(f"{name}.cfg", paths) for name in ["clang", "clang++"]] + [write(f"{triple}.cfg", host) for triple in [TRIPLE, GCC_TRIPLE]])

def _tied_cmake():
    config = "lib/cmake/hip/hip-config-amd.cmake"
    find = "lib/cmake/hip/FindHIP.cmake"
    return "".join([
        f"cp {_WRAPPERS}/gpu-targets.cmake lib/cmake/hip\n",
        replace("lib/cmake/hip/hip-config.cmake", "NOT DEFINED ENV{HIP_PLATFORM}", "TRUE"),
        replace(config, "DEFINED ENV{ROCM_PATH}", "FALSE"),
        # Left alone it asks the machine for its GPUs, and keeps the first answer in the cache.
        replace(config, "if(NOT GPU_TARGETS)", 'include("${CMAKE_CURRENT_LIST_DIR}/gpu-targets.cmake")\nif(FALSE)'),
        replace(config, "set(GPU_BUILD_TARGETS ", "# set(GPU_BUILD_TARGETS "),
        replace(find, '"$ENV{ROCM_PATH}"\n', '"${_IMPORT_PREFIX}"\n'),
        # Since 3.21 CMake insists on targets for whatever links as HIP. Those of hipcc count.
        replace(find, "PROPERTIES LINKER_LANGUAGE", "PROPERTIES HIP_ARCHITECTURES OFF LINKER_LANGUAGE"),
        replace(find, "if( HIP_CLANG_INSTALL_DIR )", 'set(HIP_CLANG_INSTALL_DIR "${HIP_ROOT_DIR}/llvm/bin")\n      if(TRUE)'),
    ])

def tied_hip(hipcc):
    """For a prefix that holds clang and HIP's runtime."""
    wrappers = {"hipcc": "hipcc", "hipconfig": "hipcc", "hipcc_cmake_linker_helper": "hipcc_cmake_linker_helper"}
    copies = ["bin/" + name for name in wrappers] + ["libexec/hipcc", "libexec/hipconfig", "lib/cmake/hip", "lib/cmake/hip-lang"]
    return (
        f"cd $out\nmkdir -p libexec\nln -s {hipcc}/bin/hipcc {hipcc}/bin/hipconfig libexec\n" +
        "".join([_wrapper(wrapper, f"bin/{name}") for name, wrapper in wrappers.items()]) +
        needs_copies("hip", copies) + OWN_COPIES + _tied_cmake()
    )

def tied_flang(stack, device_libs, cuda):
    """For a prefix that holds flang's tree in lib/flang. Its files hide clang's, some of which flang refuses."""
    major, host_gcc = stack.release.major, stack.host_gcc
    own = _FOR_A_HOST + [f"-L{LLVM_LIB}", f"--rocm-device-lib-path={device_libs}/amdgcn/bitcode"]
    own += _when_linking(_run_path([LLVM_LIB], host_gcc), major) + (["--gcc-toolchain=" + host_gcc] if host_gcc else [])
    return "".join([
        "cd $out/lib/flang\n",
        write("prefix.cfg", _when_linking(["-Wl,-L<CFGDIR>/..,-rpath,<CFGDIR>/.."], major)),
        f"ln -s {cuda} cuda\n" if cuda else "",
        _wrapper("flang", "$out/bin/flang"),
        needs_copies("flang", ["bin/flang"]),
    ] + [write(f"bin/{triple}-flang.cfg", own) for triple in [TRIPLE, GCC_TRIPLE]])
