load("@rocm//vendor.star", "rocm_vendor")

# `rstore list` shows these. --gfx and --set KEY=VALUE overrule them.
defaults = dict(gfx = CHOSEN_GFX, host_gcc = CHOSEN_GCC)

def packages(options):
    # After changing `repositories`, `keys`, `packages` or `per_gfx`, run `rstore lock`.
    rocm = rocm_vendor(
        version = "FULL_VERSION",
        repositories = ["https://repo.radeon.com/rocm/FOLDER/main"],
        # Compare the fingerprint with the one that AMD publishes.
        keys = ["CA8BB4727A47B4D09B4EE8969386B48A1A693C5C https://repo.radeon.com/rocm/rocm.gpg.key"],
        packages = ["rocm-hip-sdk", "rocm-openmp-sdk", "miopen-hip-devel", "roctracer-devel", "rocm-smi-lib"],
        per_gfx = ["miopen-hip-{gfx}kdb"],
        gfx = options.gfx,
        host_gcc = options.host_gcc,
        # What every node must have beside glibc. A check names any that are missing here.
        host_libraries = [
            "libdrm.so.2", "libdrm_amdgpu.so.1", "libdw.so.1", "libelf.so.1", "libgcc_s.so.1", "libnuma.so.1",
            "libstdc++.so.6", "libtinfo.so.6", "libz.so.1", "libzstd.so.1",
        ],
        # Your own shell text, run last in $out.
        finish = "",
    )
    return {"rocm": rocm}
