"""`llvm-dev`: the compiler with llvm-config, and LLVM's and clang's headers, libraries and CMake packages."""

load("//lib/checks.star", "AS_ON_A_HOST", "standard_checks")
load("//lib/cmake.star", "stack_derivation")
load("//lib/llvm.star", "llvm_meta")
load("//lib/prefixes.star", "sdk")
load("//lib/shell.star", "finish")

_CONFIG = source("llvm-config")
_PROJECT = source("checks/llvm_project")

def llvm_dev_files(stack, _packages):
    """What the raw LLVM has and `llvm` lacks. It sees no gfx set, since it is large."""
    llvm, raw, libraries = stack.llvm, stack.raw_llvm, "%s/lib" % stack.llvm_libraries
    copy = f"""
mkdir -p $out/lib/llvm/{{bin,include,lib/cmake,lib/system}} $out/share/rstore/copies
cd $out/lib/llvm
cp -r {raw}/include/{{clang,clang-c,lld,llvm,llvm-c}} include
cp -r {raw}/lib/cmake/{{clang,lld,llvm}} lib/cmake
chmod -R u+w .

# The CMake packages insist on every file that they name.
grep -rhoP '_IMPORT_PREFIX}}/\\K[^"]+' lib/cmake/*/*-release.cmake | sort -u > /build/named
for file in $(cat /build/named); do
  if [ ! -e {llvm}/$file ]; then install -D {raw}/$file $file; fi
done
chmod -x lib/*.a
find {raw}/lib -maxdepth 1 -type l -regex '.*/lib\\(LLVM\\|LTO\\|Remarks\\|clang\\)[^/]*' -exec cp -Pn -t lib {{}} +
"""

    # A host need not have these, nor a libstdc++ as new as LLVM's.
    system = f"""
for name in stdc++ xml2 z zstd; do
  find {libraries} -name "lib$name.so.*" -type f -exec ln -s {{}} lib/system/lib$name.so ';'
done
sed -i 's|ZLIB::ZLIB|{libraries}/libz.so.1|; s|zstd::libzstd_[a-z]*|{libraries}/libzstd.so.1|' lib/cmake/*/*{{Exports,Targets}}.cmake
sed -i "s|LibXml2::LibXml2|$(readlink lib/system/libxml2.so)|" lib/cmake/llvm/LLVMExports.cmake
cxx='APPEND PROPERTY INTERFACE_LINK_LIBRARIES {libraries}/libstdc++.so.6'
echo "set_property(TARGET LLVM LLVMSupport $cxx)" >> lib/cmake/llvm/LLVMExports.cmake
for target in clang-cpp libclang; do
  printf 'if(TARGET %s)\\n  set_property(TARGET %s %s)\\nendif()\\n' $target $target "$cxx" >> lib/cmake/clang/ClangTargets.cmake
done
sed -Ei '/^ *(find_package.(ZLIB|zstd|LibXml2)|set.ZLIB_ROOT )/d' lib/cmake/llvm/LLVMConfig.cmake

mv bin/llvm-config bin/llvm-config-real
sed 's|@LIBRARIES@|{libraries}|' {_CONFIG} > bin/llvm-config
chmod +x bin/llvm-config
cd $out
ls -d lib/llvm/bin/llvm-config* lib/llvm/lib/cmake $(find lib/llvm/bin -name 'clang*') > share/rstore/copies/llvm-dev
"""
    return stack_derivation(
        stack,
        "llvm-dev-files",
        llvm_meta(stack) | {"description": "LLVM's development files, before they are joined with the compiler"},
        phases = {"install": copy + system + finish(f"{llvm}/bin/llvm-strip", search = [f"{llvm}/lib", libraries], forget = [raw])},
        checks = standard_checks(compilers_only = ["libLLVM", "libLTO", "libRemarks", "libclang"]),
    )

def llvm_dev(stack, packages):
    return sdk(
        stack,
        packages,
        name = "llvm-dev",
        description = "The compiler, with all that a tool needs to be built on its LLVM",
        members = ["rocm-llvm", "llvm-dev-files"],
        meta = llvm_meta(stack),
        checks = {
            "llvm-config": AS_ON_A_HOST + f"""
for mode in shared static; do
  flags=$($out/llvm/bin/llvm-config --link-$mode --cxxflags --ldflags --libs amdgpuinfo target --system-libs)
  $out/bin/amdclang++ {_PROJECT}/amdgpu.cpp $flags
  ./a.out
done
""",
            "cmake-finds-llvm": AS_ON_A_HOST + f"""
CC=$out/bin/amdclang CXX=$out/bin/amdclang++ cmake -S {_PROJECT} -B . -G Ninja -DCMAKE_PREFIX_PATH=$out/llvm
ninja
./shared
./static
""",
        },
    )
