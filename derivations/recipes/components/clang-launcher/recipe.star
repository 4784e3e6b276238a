"""The program that stands in clang's place in every prefix."""

load("//bootstrap/v1/toolchain.star", "CLANG_FLAGS")
load("//lib/checks.star", "standard_checks")
load("//lib/cmake.star", "FORGET_GCC", "stack_derivation")

_SOURCES = source("src", name = "launcher")

def clang_launcher(stack, _packages):
    llvm, flags = stack.llvm, " ".join(CLANG_FLAGS + [FORGET_GCC])
    return stack_derivation(
        stack,
        "clang-launcher",
        {"version": "1", "description": "Gives clang the gfx set, and the folders of the prefix around it"},
        phases = {
            "install": f"""
mkdir $out/bin
{llvm}/bin/clang++ {flags} -std=c++20 -Os -Wall -s -fuse-ld=lld -static-libstdc++ -static-libgcc -Wl,--gc-sections \\
  {_SOURCES}/launcher.cpp -o $out/bin/launcher
""",
        },
        checks = standard_checks(),
    )
