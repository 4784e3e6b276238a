"""libfabric, which moves ROCr's memory as it does the host's."""

load("//lib/autotools.star", "LEAN", "autotools")
load("//lib/cmake.star", "changed")
load("//lib/release.star", "version_of")
load("//package.star", "package")

# The others need a vendor's library, or are deprecated or for debugging.
_PROVIDERS = ["tcp", "shm", "rxm"]

def libfabric(stack, packages):
    rocr, chosen = packages["rocr"], changed(stack, "libfabric", stack.release.sources["libfabric"], "")
    return package(
        name = "libfabric",
        source = chosen.source,
        patches = chosen.patches,
        prepare = chosen.edits,
        build = "configure",
        args = LEAN + [f"--with-rocr={rocr}", "--enable-only"] + ["--enable-" + name for name in _PROVIDERS],
        deps = [rocr],
        tools = [autotools],
        # conda-forge's libtoolize would look in /usr/bin.
        env = {"GREP": "grep", "EGREP": "grep -E", "FGREP": "grep -F"},
        files = ["lib/libfabric.so", "include/rdma/fabric.h"],
        commands = [f"fi_info --list | grep -E '^(ofi_)?{name}:'" for name in _PROVIDERS],
        checks = {"knows-rocr": "readelf --dyn-syms -W $out/lib/libfabric.so | grep hsa_amd_pointer_info"},
        time = "1min",
        meta = {
            "version": version_of(stack.release, "libfabric"),
            "license": "BSD-2-Clause OR GPL-2.0-only",
            "description": "Networking over TCP and shared memory, with GPU buffers",
        },
    )
