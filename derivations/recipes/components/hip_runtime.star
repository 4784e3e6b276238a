load("//cmake.star", "cmake_package")
load("//libraries.star", "graphics_headers", "system_libraries")
load("//releases.star", "release_of", "version_of")
load("//shell.star", "AS_ON_A_HOST", "EACH_TARGET", "replace")
load("//sources.star", "hip_headers_package")

_HIPRTC = source("//checks/hiprtc.c")

# What CLR wants of AMD's HIP repository, made from the files that Debian installs from it.
_FROM_DEBIAN = f"""
rm -rf deb hip && mkdir -p deb hip/bin hip/include hip/cmake
ar p {hip_headers_package} data.tar.xz | tar -xJ -C deb --no-same-owner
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

def _common_folder(release):
    src = release.sources.get("hip")
    return f"rm -rf hip && mkdir hip && tar -xf {src} -C hip --strip-components=1 --no-same-owner" if src else _FROM_DEBIAN

def hipcc(stack):
    release = release_of(stack)
    return cmake_package(
        stack,
        "hipcc",
        {"version": version_of(release, "hipcc"), "license": "MIT", "description": "hipcc and hipconfig, before they are tied to a prefix"},
        src = release.sources["amd"],
        folder = "amd/hipcc",
        checks = {"knows-its-platform": 'test "$(HIP_PLATFORM=amd $out/bin/hipconfig --platform)" = amd'},
    )

def hip_runtime(stack, comgr, rocr):
    llvm, release = stack.llvm, release_of(stack)
    return cmake_package(
        stack,
        "hip-runtime",
        {"version": release.rocm, "license": "MIT", "description": "libamdhip64, hiprtc and HIP's headers"},
        src = release.sources["clr"],
        edits = [
            # Perl only formats the date of a Git commit.
            replace("hipamd/CMakeLists.txt", "find_package(Perl REQUIRED)", ""),
            # It would only install a copy of hipcc, and be rebuilt for every change to that.
            replace("CMakeLists.txt", "NOT EXISTS ${HIPCC_BIN_DIR}/${HIPCONFIG_EXECUTABLE}", "FALSE"),
            replace(
                "rocclr/cmake/ROCclrHSA.cmake",
                "find_package(OpenGL REQUIRED)",
                f"target_include_directories(rocclr SYSTEM PUBLIC {graphics_headers}/include)",
            ),
            # This clang warns of more than the one that CLR was written for.
            replace("hipamd/src/CMakeLists.txt", "-Werror", ""),
            # The list of exports names functions that are not built, which lld refuses.
            replace("hipamd/src/CMakeLists.txt", "-Wl,--version-script", "-Wl,--undefined-version,--version-script"),
        ],
        prepare = _common_folder(release),
        deps = [rocr, system_libraries],
        opens = [comgr],
        build_deps = [llvm],
        options = {
            "CLR_BUILD_HIP": "ON",
            "CLR_BUILD_OCL": "OFF",
            "HIP_PLATFORM": "amd",
            "HIP_COMMON_DIR": "/build/hip",
            "HIPCC_BIN_DIR": "/none",
            # The profiling API is compiled in either way. This would only write its table again.
            "USE_PROF_API": "OFF",
            "HIP_ENABLE_ROCPROFILER_REGISTER": "OFF",
            "__HIP_ENABLE_PCH": "OFF",
        },
        # What is left there needs Perl; `llvm-objdump --offloading` does its job.
        installed = "rm -r bin",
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
