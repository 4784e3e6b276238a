"""HIPIFY, which translates CUDA. `rocm` holds its Perl script, which costs nothing to build."""

load("//lib/cmake.star", "changed", "cmake_package", "stack_derivation")
load("//lib/llvm.star", "STATIC_LLVM", "static_llvm")
load("//lib/release.star", "version_of")
load("//lib/shell.star", "apply_patches", "unpack")
load("//lib/system_libraries.star", "system_libraries")

def _meta(stack, description):
    return {"version": version_of(stack.release, "hipify"), "license": "MIT", "description": description}

# Each script looks for the others beside its real path.
_SCRIPTS_IN_BIN = "mkdir -p $out/bin\nln -sf $out/libexec/hipify/{hipify-perl,*-perl.sh} $out/bin\n"

def hipify_perl(stack, _packages):
    chosen = changed(stack, "hipify", stack.release.sources["hipify"], "")
    return stack_derivation(
        stack,
        "hipify-perl",
        _meta(stack, "Translates CUDA into HIP by its words, with the host's Perl"),
        phases = {
            "unpack": unpack(chosen.source, "source", signs = ["CMakeLists.txt"]) + "cd source\n" + apply_patches(chosen.patches) + chosen.edits,
            "install": "install -D -t $out/libexec/hipify source/bin/{hipify-perl,*-perl.sh,find*.sh}\n" + _SCRIPTS_IN_BIN,
        },
        # The sandbox has no Perl.
        checks = {"knows-cuda": "grep -m1 cudaDeviceSynchronize $out/bin/hipify-perl"},
    )

def hipify(stack, _packages):
    llvm = stack.llvm
    return cmake_package(
        stack,
        "hipify",
        _meta(stack, "hipify-clang and hipify-perl, which translate CUDA into HIP"),
        src = stack.release.sources["hipify"],
        prepare = static_llvm(stack),
        deps = [system_libraries],
        build_deps = [STATIC_LLVM],
        forget = [stack.raw_llvm],
        options = {
            # Nearly all of it is tables that are filled once, and that take minutes to optimise.
            "CMAKE_CXX_FLAGS_RELEASE": "-O0 -DNDEBUG",
            "HIPIFY_INSTALL_CLANG_HEADERS": "OFF",
        },
        installed = _SCRIPTS_IN_BIN + f"""
ln -sf $out/libexec/hipify/hip{{examine,convertinplace}}.sh bin
mkdir -p include/hipify
ln -s {llvm}/lib/clang/*/include include/hipify
""",
        resources = {"memory": "2 GiB", "time": "150s"},
        checks = {
            # Without NVIDIA's headers, which it would parse.
            "translates": """
echo 'int cudaDeviceSynchronize(); int wait() { return cudaDeviceSynchronize(); }' > wait.cu
$out/bin/hipify-clang wait.cu -o wait.hip -- -nocudainc -nocudalib
grep 'return hipDeviceSynchronize' wait.hip
""",
        },
    )
