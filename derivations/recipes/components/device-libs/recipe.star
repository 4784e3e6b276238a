"""The GPU's math and run-time libraries."""

load("//lib/checks.star", "EACH_TARGET")
load("//lib/cmake.star", "cmake_package")
load("//lib/llvm.star", "STATIC_LLVM", "static_llvm")
load("//lib/release.star", "gfx_refusal", "version_of")
load("//lib/system_libraries.star", "system_libraries")

_SINE = source("checks/sine.cl")

def device_libs(stack, _packages):
    llvm, release = stack.llvm, stack.release
    return cmake_package(
        stack,
        "device-libs",
        {"version": version_of(release, "device-libs"), "license": "NCSA", "description": "The GPU's math and run-time libraries, as bitcode"},
        src = release.sources["amd"],
        folder = "amd/device-libs",
        prepare = static_llvm(stack),
        build_deps = [STATIC_LLVM, system_libraries],
        options = {"CMAKE_BUILD_RPATH": f"{system_libraries}/lib"},
        quicker_patches = [source("patches/precompiled-header.patch")],
        unsupported = gfx_refusal(stack.gfx, release.lacking_bitcode, "it has no library for"),
        resources = {"time": "35s"},
        checks = {
            "links-for-gfx": f"""
{EACH_TARGET}
  {llvm}/bin/clang --target=amdgcn-amd-amdhsa -mcpu=$target --rocm-device-lib-path=$out/amdgcn/bitcode \\
    -Wl,--no-undefined {_SINE}
done
""",
        },
    )
