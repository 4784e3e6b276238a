"""LLVM's C library for AMD's GPUs, which clang links into OpenMP's target regions."""

load("//lib/cmake.star", "cmake_package")
load("//lib/llvm.star", "llvm_meta", "runtimes_source")
load("//lib/system_libraries.star", "PYTHON_YAML")

_TRIPLE = "amdgcn-amd-amdhsa"

# Under OpenMP these would do the wrong thing in silence, so a call must fail to link.
_LEFT_OUT = [
    # They need the start-up code of a program that is all on the GPU.
    "at_quick_exit", "atexit", "getenv",
    # They need the clock's rate from its loader.
    "clock", "clock_gettime", "nanosleep", "timespec_get",
    # It cannot take what the OpenMP runtime's own malloc returns.
    "realloc",
    # They pass over %f, and built with it they take minutes to link. printf is formatted by the host.
    "v?(s|sn|as)printf", "v?[fs]?scanf",
]

def gpu_libc(stack, _packages):
    llvm, release, left_out = stack.llvm, stack.release, "|".join(_LEFT_OUT)
    library = f"lib/{_TRIPLE}/libc.a"
    for_the_gpu = {}
    for language in ["ASM", "C", "CXX"]:
        for_the_gpu |= {
            f"CMAKE_{language}_COMPILER_TARGET": _TRIPLE,
            f"CMAKE_{language}_COMPILER_WORKS": "ON",
            f"CMAKE_{language}_FLAGS": "-nogpulib",
        }
    return cmake_package(
        stack,
        "gpu-libc",
        llvm_meta(stack) | {"description": "The C library for OpenMP's target regions on AMD's GPUs"},
        src = runtimes_source(stack.release),
        only = ["cmake", "libc", "llvm/cmake", "runtimes"],
        folder = "runtimes",
        env = {"PYTHONPATH": PYTHON_YAML},
        options = for_the_gpu | {
            "CMAKE_AR": f"{llvm}/bin/llvm-ar",
            "CMAKE_RANLIB": f"{llvm}/bin/llvm-ranlib",
            "CMAKE_EXE_LINKER_FLAGS": "",
            "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
            "PACKAGE_VERSION": release.llvm,
            "LLVM_ENABLE_RUNTIMES": "libc",
            "LLVM_LIBC_FULL_BUILD": "ON",
            "LLVM_RUNTIMES_TARGET": _TRIPLE,
            "LLVM_DEFAULT_TARGET_TRIPLE": _TRIPLE,
            "LLVM_ENABLE_PER_TARGET_RUNTIME_DIR": "ON",
            "LLVM_INCLUDE_TESTS": "OFF",
        },
        installed = f"""
members=$({llvm}/bin/llvm-ar t {library} | grep -E '^({left_out})[.]')
{llvm}/bin/llvm-ar d {library} $members
# These would be read after the host's headers, with which they clash in C++11.
rm -r lib/clang
rm lib/{_TRIPLE}/{{*.bc,crt1.o}}
""",
        resources = {"time": "50s"},
        checks = {
            "has-only-what-works": f"""
{llvm}/bin/llvm-nm --defined-only --just-symbol-name $out/{library} > names
for name in abs memcpy strlen vprintf; do grep -x $name names; done
test -z "$(sed -nE '/^({left_out})$/p' names)"
""",
        },
    )
