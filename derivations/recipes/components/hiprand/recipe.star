"""hipRAND: Debian's build, which only passes calls on to our rocRAND. No source of ROCm 6 is to be had."""

load("//component.star", "rocm_component")
load("//lib/checks.star", "standard_checks")
load("//lib/trials.star", "hiprand_trial")

_CONFIG = source("hiprand-config.cmake")

# It takes the host's libstdc++, and only what RHEL 8's has.
_LINKAGE = """
if ! %s 2> problems; then
  if grep -vF 'libhiprand.so.1.1 needs libstdc++.so.6,' problems; then exit 1; fi
fi
""" % standard_checks()["linkage"]

def hiprand(stack, packages):
    library, headers = [stack.release.sources[name] for name in ["hiprand-deb", "hiprand-dev-deb"]]
    return rocm_component(
        packages,
        name = "hiprand",
        source = library,
        kernels = False,
        deps = [packages["rocrand"]],
        phases = {
            "unpack": f"mkdir source\nfor deb in {library} {headers}; do ar p $deb data.tar.xz | tar -xJ -C source --no-same-owner; done",
            "configure": None,
            "build": None,
            "install": f"""
cp -r usr/include $out
install -D -m 644 {_CONFIG} $out/lib/cmake/hiprand/hiprand-config.cmake
install -m 644 -t $out/lib/cmake/hiprand usr/lib/*/cmake/hiprand/hiprand-config-version.cmake
install -D -m 644 -t $out/share/doc/hiprand usr/share/doc/libhiprand1/copyright
cp -P usr/lib/*/libhiprand.so* $out/lib
""" + hiprand_trial(),
        },
        files = ["lib/libhiprand.so", "include/hiprand/hiprand_kernel.h"],
        consumer = source("consumer.hip"),
        checks = {"linkage": _LINKAGE},
        time = "1min",
        meta = {"version": "6.4.3", "license": "MIT", "description": "The portable interface to rocRAND, as Debian has built it"},
    )
