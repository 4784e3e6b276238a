"""LLVM from source: stage 1 by GCC, and stage 2 by stage 1.

These take hours, so they share no text with the other recipes, and they install raw.
A test pins their build keys.
"""

load("batches.star", "by_clang", "cmake_flags", "in_batches", "long_build", "unpack")
load("toolchain.star", "CLANG_FLAGS", "GCC_TRIPLE", "TRIPLE", "cxx_runtime", "gcc")

_CLASHES = source("clashes.txt")
_STAGE2_CLASHES = source("clashes-stage2.txt")
_HUGE_PAGES = source("huge_pages.c")
_HELLO = source("checks/hello.cpp")
_TARGETS = source("checks/llvm_targets.c")
_HOST = " ".join(CLANG_FLAGS)

# What the stages read of LLVM's source.
FOLDERS = ["llvm", "clang", "lld", "cmake", "third-party", "libunwind", "compiler-rt"]

_STAGE1_CHECKS = {
    "compiles": f"$out/bin/clang++ {_HOST} -fuse-ld=lld {_HELLO} && ./a.out",
}

_STAGE2_CHECKS = _STAGE1_CHECKS | {
    "llvm-config": f"""
$out/bin/clang -c {_HOST} $($out/bin/llvm-config --cflags) {_TARGETS} -o targets.o
libraries=$($out/bin/llvm-config --link-static --system-libs --libs all)
# A host has zlib and zstd on its linker's path.
$out/bin/clang++ {_HOST} -fuse-ld=lld targets.o $($out/bin/llvm-config --ldflags) -L{cxx_runtime}/lib $libraries
./a.out
""",
}

_BOTH_STAGES = {
    "CMAKE_BUILD_TYPE": "Release",
    "CMAKE_FIND_USE_CMAKE_SYSTEM_PATH": "OFF",
    "CMAKE_PREFIX_PATH": f"{cxx_runtime}",
    "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
    "CMAKE_INSTALL_RPATH": f"$ORIGIN/../lib;{cxx_runtime}/lib",
} | in_batches(32) | {
    "LLVM_ENABLE_PROJECTS": "clang;lld",
    "LLVM_HOST_TRIPLE": TRIPLE,
    "LLVM_APPEND_VC_REV": "OFF",
    "LLVM_ENABLE_WARNINGS": "OFF",
    "LLVM_ENABLE_ZLIB": "FORCE_ON",
    "CLANG_ENABLE_STATIC_ANALYZER": "OFF",
} | {
    "LLVM_" + part: "OFF"
    for part in [
        "ENABLE_BINDINGS", "ENABLE_LIBEDIT", "ENABLE_LIBPFM", "ENABLE_LIBXML2", "INCLUDE_BENCHMARKS",
        "INCLUDE_DOCS", "INCLUDE_EXAMPLES", "INCLUDE_TESTS", "INCLUDE_UTILS",
    ]
}

_LLVM_TOOLS = [
    "llc", "llvm-ar", "llvm-as", "llvm-config", "llvm-cov", "llvm-cxxfilt", "llvm-dis",
    "llvm-dwarfdump", "llvm-extract", "llvm-link", "llvm-mc", "llvm-nm", "llvm-objcopy",
    "llvm-objdump", "llvm-profdata", "llvm-readobj", "llvm-shlib", "llvm-size", "llvm-strings",
    "llvm-symbolizer", "opt",
]
_CLANG_TOOLS = [
    "clang-linker-wrapper", "clang-nvlink-wrapper", "clang-offload-bundler",
    "clang-offload-packager", "clang-scan-deps", "clang-shlib", "driver",
]

# Libraries that only tools which are not built would use, and that have no switch.
_UNUSED_CLANG_FOLDERS = [
    "ASTDiff", "CrossTU", "DirectoryWatcher", "Dynamic", "FlowSensitive", "IndexSerialization",
    "Interpreter", "Refactoring", "StaticAnalyzer", "Syntax", "Transformer",
]

def _unpack(src):
    return unpack(src, FOLDERS) + """\
# CMake does not batch a file that has flags of its own, which LLVM gives to every file
# of a library that holds any C.
grep -q 'set(update_src_props ON)' source/llvm/cmake/modules/AddLLVM.cmake
sed -i '/set(update_src_props ON)/d' source/llvm/cmake/modules/AddLLVM.cmake
"""

def _ninja(clashes, targets = ""):
    return f"""
{GCC_TRIPLE}-gcc -O2 -shared -fPIC {_HUGE_PAGES} -o /build/huge_pages.so
LD_PRELOAD=/build/huge_pages.so BATCH_CLASHES={clashes} ninja -C build {targets}
"""

def _only_tools(project, prefix, kept):
    """Shell words that switch off each of a project's tools but those kept."""
    kept = "|".join(kept)
    return f"""$(ls source/{project}/tools | grep -Evx '{kept}|CMakeLists.txt' | tr a-z- A-Z_ |
    sed 's/.*/-D{prefix}_TOOL_&_BUILD=OFF/')"""

def llvm_stage1(*, release, src, gfx):
    major = release.major
    flags = cmake_flags(_BOTH_STAGES | {
        "CMAKE_C_COMPILER": f"{gcc}/bin/{GCC_TRIPLE}-gcc",
        "CMAKE_CXX_COMPILER": f"{gcc}/bin/{GCC_TRIPLE}-g++",
        # It compiles one program, so more optimisation would not pay for itself.
        "CMAKE_C_FLAGS_RELEASE": "-O1 -DNDEBUG -w",
        # GCC collects its garbage only once it has a gigabyte.
        "CMAKE_CXX_FLAGS_RELEASE": "-O1 -DNDEBUG -w --param=ggc-min-heapsize=1000000",
        "LLVM_TARGETS_TO_BUILD": "X86",
        "LLVM_ENABLE_PIC": "OFF",
        "LLVM_ENABLE_PLUGINS": "OFF",
        "LLVM_ENABLE_UNWIND_TABLES": "OFF",
        "LLVM_ENABLE_ZSTD": "OFF",
        "CLANG_PLUGIN_SUPPORT": "OFF",
    })
    return long_build(
        release,
        name = "llvm-stage1",
        description = "The clang and lld that compile stage 2, compiled by GCC",
        compiler = gcc,
        memory = "4 GiB",
        time = "2h",
        disk = "600 MiB",
        gfx = gfx,
        checks = _STAGE1_CHECKS,
        phases = {
            "unpack": _unpack(src),
            "configure": f"cmake -S source/llvm -B build -G Ninja {flags}",
            "build": _ninja(_CLASHES, "clang lld llvm-ar llvm-ranlib llvm-tblgen"),
            "install": f"""
mkdir -p $out/bin $out/lib
cp -a build/lib/clang $out/lib
cd build/bin
cp -a clang clang++ clang-{major} lld ld.lld llvm-ar llvm-ranlib *-tblgen $out/bin
""",
        },
    )

def llvm_stage2(*, release, src, gfx, stage1, options):
    major = release.major
    compilers = by_clang(stage1)
    flags = cmake_flags(_BOTH_STAGES | compilers | {
        "LLVM_TARGETS_TO_BUILD": "X86;AMDGPU;NVPTX",
        "LLVM_NATIVE_TOOL_DIR": f"{stage1}/bin",
        "LLVM_USE_LINKER": "lld",
        # Keeps each tool small, so that the SDK can hold its own copy of the driver.
        "LLVM_LINK_LLVM_DYLIB": "ON",
        # For compressed code objects.
        "LLVM_ENABLE_ZSTD": "FORCE_ON",
    } | options)
    runtime_flags = cmake_flags(compilers | {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_FIND_USE_CMAKE_SYSTEM_PATH": "OFF",
        "CMAKE_C_COMPILER_TARGET": TRIPLE,
        "CMAKE_EXE_LINKER_FLAGS": "-fuse-ld=lld",
        "LLVM_ENABLE_PER_TARGET_RUNTIME_DIR": "ON",
        "COMPILER_RT_DEFAULT_TARGET_ONLY": "ON",
    } | {
        "COMPILER_RT_BUILD_" + part: "OFF"
        for part in ["CTX_PROFILE", "GWP_ASAN", "LIBFUZZER", "MEMPROF", "ORC", "SANITIZERS", "XRAY"]
    })
    llvm_tools = _only_tools("llvm", "LLVM", _LLVM_TOOLS)
    probes = ["offload-arch"] if major >= 21 else ["amdgpu-arch", "nvptx-arch"]
    clang_tools = _only_tools("clang", "CLANG", _CLANG_TOOLS + probes)
    unused = "|".join(_UNUSED_CLANG_FOLDERS)
    return long_build(
        release,
        name = "llvm-stage2",
        description = "clang, lld and the LLVM tools and libraries, compiled by stage 1",
        compiler = stage1,
        memory = "2 GiB",
        time = "3h",
        disk = "1400 MiB",
        meta = {"quicker": "most of this compiles LLVM, which needs more disk than is counted. conda-forge's build takes minutes: pass --set llvm=prebuilt, or in site.toml write set = { llvm = 'prebuilt' }"},
        gfx = gfx,
        checks = _STAGE2_CHECKS,
        phases = {
            "unpack": _unpack(src),
            "configure": f"""
sed -Ei '/^add_subdirectory\\(({unused})\\)/d' source/clang/lib/{{.,Analysis,ASTMatchers,Tooling}}/CMakeLists.txt
cmake -S source/llvm -B build -G Ninja -DCMAKE_INSTALL_PREFIX=$out {flags} \\
  {llvm_tools} \\
  {clang_tools}
""",
            "build": _ninja(f"{_CLASHES}:{_STAGE2_CLASHES}"),
            "install": f"""
cmake --install build
cmake -S source/compiler-rt -B build-rt -G Ninja -DLLVM_CMAKE_DIR=$out/lib/cmake/llvm \\
  -DCMAKE_INSTALL_PREFIX=$out/lib/clang/{major} {runtime_flags}
ninja -C build-rt install
""",
        },
    )
