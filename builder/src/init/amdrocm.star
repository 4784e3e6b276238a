load("@rocm//vendor.star", "rocm_vendor")

# `rstore list` shows these. --gfx and --set KEY=VALUE overrule them.
defaults = dict(gfx = CHOSEN_GFX, host_gcc = CHOSEN_GCC)

def packages(options):
    # After changing `repositories`, `keys`, `packages` or `per_gfx`, run `rstore lock`.
    rocm = rocm_vendor(
        version = "FULL_VERSION",
        repositories = ["https://stable.repo.amd.com/rocm/core/packages/rhel8/x86_64"],
        # Compare the fingerprint with the one that AMD publishes.
        keys = ["D0F004A0025A1145C7807FCD0701EAC4D5E02107 https://stable.repo.amd.com/rocm/gpg/packages.gpg"],
        packages = ["amdrocm-llvmSERIES", "amdrocm-runtimeSERIES"],
        per_gfx = ["amdrocm-core-sdkSERIES-{gfx}"],
        gfx = options.gfx,
        host_gcc = options.host_gcc,
        # What every node must have beside glibc. A check names any that are missing here.
        host_libraries = ["libatomic.so.1", "libgcc_s.so.1", "libpython3*", "libquadmath.so.0", "libstdc++.so.6"],
        # Your own shell text, run last in $out.
        finish = "",
    )
    return {"rocm": rocm}
