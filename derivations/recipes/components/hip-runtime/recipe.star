"""HIP's runtime, from CLR."""

load("//lib/checks.star", "AS_ON_A_HOST", "EACH_TARGET")
load("//lib/cmake.star", "cmake_package", "quicker_targets")
load("//lib/shell.star", "replace", "unpack")
load("//lib/system_libraries.star", "graphics_headers", "system_libraries")

_HIPRTC = source("checks/hiprtc.c")

def _from_debian(deb):
    """What CLR wants of AMD's HIP repository, made from the files that Debian installs from it."""
    return f"""
rm -rf deb hip
mkdir -p deb hip/bin hip/include hip/cmake
ar p {deb} data.tar.xz | tar -xJ -C deb --no-same-owner
cp -r deb/usr/include/hip hip/include
rm -r hip/include/hip/hip_version.h hip/include/hip/amd_detail
cp -r deb/usr/lib/*/cmake/hip/FindHIP* hip/cmake
printf '6\\n4\\n43484\\n' > hip/VERSION
sed '/^####### Expanded from/,/^#\\{{60,\\}}$/c @PACKAGE_INIT@' deb/usr/lib/*/cmake/hip-lang/hip-lang-config.cmake \\
  > hip/hip-lang-config.cmake.in
""" + "".join([
        # Debian's libraries lie one folder deeper.
        replace(file, "/../../../../../", "/../../../../")
        for file in ["hip/cmake/FindHIP.cmake", "hip/hip-lang-config.cmake.in"]
    ])

def _common_folder(sources):
    return unpack(sources["hip"], "hip") if "hip" in sources else _from_debian(sources["hip-deb"])

def hip_runtime(stack, packages):
    llvm, release, comgr, rocr = stack.llvm, stack.release, packages["comgr"], packages["rocr"]
    return cmake_package(
        stack,
        "hip-runtime",
        {"version": release.rocm, "license": "MIT", "description": "libamdhip64, hiprtc and HIP's headers"},
        src = release.sources["clr"],
        prepare = _common_folder(release.sources),
        deps = [rocr, system_libraries],
        opens = [comgr],
        build_deps = [llvm],
        options = {
            "CLR_BUILD_HIP": "ON",
            "CLR_BUILD_OCL": "OFF",
            "HIP_PLATFORM": "amd",
            "HIP_COMMON_DIR": "/build/hip",
            "GRAPHICS_HEADERS": f"{graphics_headers}/include",
            "HIPCC_BIN_DIR": "/none",
            # The profiling API is compiled in either way. This would only write its table again.
            "USE_PROF_API": "OFF",
            "HIP_ENABLE_ROCPROFILER_REGISTER": "OFF",
            "__HIP_ENABLE_PCH": "OFF",
        },
        quicker = quicker_targets({
            "rocclr": ["top.hpp", "device/device.hpp", "platform/commandqueue.hpp"],
            "amdhip64": ["hip/hip_runtime.h", "/build/source/hipamd/src/hip_internal.hpp"],
        }, alone = ["/compiler/", "/elf/", "/os/", "/thread/", "/utils/", "fixme", "hip_activity", "hip_comgr_helper", "hip_table_interface", "hiprtc/"]),
        installed = f"""
# What is left there needs Perl; `llvm-objdump --offloading` does its job.
rm -r bin
# A copy, so that a program that uses hiprtc needs no compiler in its closure.
mkdir -p lib/hiprtc
cp -rL --no-preserve=mode {llvm}/lib/clang/*/include lib/hiprtc
""",
        resources = {"time": "1min"},
        checks = {
            "hiprtc-compiles-for-gfx": AS_ON_A_HOST + f"""
{llvm}/bin/clang -fuse-ld=lld -D__HIP_PLATFORM_AMD__ {_HIPRTC} -I$out/include -L$out/lib -Wl,-rpath,$out/lib -lhiprtc
{EACH_TARGET}
  ./a.out $target > kernel
  {llvm}/bin/llvm-readelf --notes kernel | grep -F "amdgcn-amd-amdhsa--$target"
done
""",
        },
    )
