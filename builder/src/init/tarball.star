load("@rocm//vendor.star", "rocm_vendor")

# `rstore list` shows these. --gfx and --set KEY=VALUE overrule them.
defaults = dict(gfx = CHOSEN_GFX, host_gcc = CHOSEN_GCC)

def packages(options):
    # A tarball has kernels for the family in its name. After changing it, run `rstore lock`.
    tarball = download(
        "TARBALLS/therock-dist-linux-FAMILY-FULL_VERSION.tar.gz",
        name = "rocm.tar.gz",
    )
    rocm = rocm_vendor(
        version = "FULL_VERSION",
        archives = [tarball],
        gfx = options.gfx,
        host_gcc = options.host_gcc,
        # What every node must have beside glibc. A check names any that are missing here.
        host_libraries = ["libatomic.so.1", "libgcc_s.so.1", "libpython3*", "libquadmath.so.0", "libstdc++.so.6"],
        # Your own shell text, run last in $out.
        finish = "",
    )
    return {"rocm": rocm}
