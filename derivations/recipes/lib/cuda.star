"""NVIDIA's targets, and as much of CUDA as clang needs to offload to them."""

load("//bootstrap/v1/toolchain.star", "ENV", "LINKS", "SHELL")
load("//lib/options.star", "typed_list")

# The newest that clang 21 fully knows. CUDA 13 has dropped everything before 7.5.
_VERSION = "12.8"
_PACKAGES = ["cuda-cudart-dev_linux-64", "cuda-nvcc-tools", "cuda-nvvm-tools"]
_KNOWN = [
    "50", "52", "53", "60", "61", "62", "70", "72", "75", "80", "86", "87", "89", "90", "90a",
    "100", "100a", "101", "101a", "120", "120a",
]

_packages = conda(name = "cuda-packages", lock = "locks/cuda.lock", specs = _PACKAGES + ["cuda-version=" + _VERSION], only = _PACKAGES)

toolkit = derivation(
    name = "cuda-toolkit",
    shell = SHELL,
    links = LINKS,
    env = ENV,
    phases = {
        "install": f"""
mkdir $out/bin $out/nvvm
cp {_packages}/bin/{{fatbinary,nvlink,ptxas}} $out/bin
cp -r {_packages}/nvvm/libdevice $out/nvvm
# Clang reads the version from this header.
install -D -t $out/include {_packages}/targets/x86_64-linux/include/cuda.h
""",
    },
    checks = {"runs": f"$out/bin/ptxas --version | grep -F 'release {_VERSION}'"},
    meta = {"version": _VERSION, "license": "LicenseRef-NVIDIA-End-User-License-Agreement", "description": "NVIDIA's assembler, linker and device library"},
)

def capabilities(cuda, typed):
    """The canonical set, such as ["sm_75", "sm_80"], of the options `cuda` and `cuda_cc`."""
    if cuda not in ["auto", "on", "off"]:
        fail("the option cuda takes auto, on or off, not " + repr(cuda))
    if cuda == "off":
        return []
    wanted = {word.removeprefix("sm").removeprefix("compute").lstrip("_").replace(".", ""): word for word in typed_list(typed)}
    for number, word in wanted.items():
        if word.startswith("gfx"):
            fail(f"{word} is AMD's; give it to --gfx, not to cuda_cc")
        if number not in _KNOWN:
            fail("CUDA %s has no capability %r; cuda_cc takes such as 8.0, 80 or sm_80, of %s" % (_VERSION, word, ", ".join(_KNOWN)))
    if cuda == "on" and not wanted:
        fail("CUDA needs a compute capability; add such as --set cuda_cc=8.0")
    return ["sm_" + number for number in _KNOWN if number in wanted]
