"""AMD SMI: its library, its Python module and the program amd-smi."""

load("//lib/checks.star", "AS_ON_A_HOST")
load("//lib/cmake.star", "cmake_package")
load("//lib/release.star", "version_of")
load("//lib/system_libraries.star", "PYTHON_YAML", "system_libraries")

_VERSION = source("checks/amdsmi_version.c")

def amdsmi(stack, packages):
    llvm, release, core = stack.llvm, stack.release, packages["rocm-core"]
    return cmake_package(
        stack,
        "amdsmi",
        {"version": version_of(release, "amdsmi"), "license": "MIT", "spack": "amdsmi@" + release.rocm, "description": "Monitoring and managing GPUs, with amd-smi"},
        src = release.sources["amdsmi"],
        # It opens libdrm by name.
        opens = [system_libraries],
        env = {"CPATH": f"{system_libraries}/include"},
        options = {"ENABLE_ESMI_LIB": "OFF", "ENABLE_LDCONFIG": "OFF"},
        installed = f"""
# amd-smi runs with the host's Python, which need not have this.
cp -r --no-preserve=mode {PYTHON_YAML}/yaml libexec/amdsmi_cli
rm libexec/amdsmi_cli/yaml/*.so
ln -s {core}/lib/librocm-core.so lib
ln -sf $out/lib/libamd_smi.so share/amd_smi/amdsmi
""",
        resources = {"time": "90s"},
        checks = {
            "gives-its-version": AS_ON_A_HOST + f"""
{llvm}/bin/clang -fuse-ld=lld {_VERSION} -I$out/include -L$out/lib -Wl,-rpath,$out/lib -lamd_smi
./a.out
grep -E 'PACKAGE_VERSION "[0-9]' $out/lib/cmake/amd_smi/*-version.cmake
PYTHONPATH=$out/share/amd_smi python3 -c 'import amdsmi; amdsmi.amdsmi_wrapper.amdsmi_init(0); print(amdsmi.amdsmi_get_lib_version())'
""",
            "misses-the-driver": """
# It asks lscpu whether this is a virtual machine.
install -D /dev/stdin bin/lscpu <<< '#!/bin/sh'
if $out/bin/amd-smi list 2> said; then exit 1; fi
grep 'amdgpu not found' said
""",
        },
    )
