"""Is the LLVM that was compiled in batches the same compiler as a stock build?

A batch can compile and still mean something else, through an overload or a macro. The
prebuilt clang has the same source, so both must make the same bytes of the same input.
"""

load("//bootstrap/v1/toolchain.star", "CLANG_FLAGS", "TRIPLE")
load("//components/llvm/prebuilt.star", "prebuilt")
load("//lib/checks.star", "EACH_TARGET")
load("//lib/cmake.star", "stack_derivation")
load("//lib/llvm.star", "llvm_meta")

def llvm_oracle(stack, packages):
    stage2, llvm_source, amd_llvm_source = packages["llvm-stage2"], stack.release.sources["llvm"], stack.release.sources["amd"]
    host = " ".join(CLANG_FLAGS)
    compare = f"""
same() {{
  for llvm in {stage2} {prebuilt}; do
    $llvm/bin/clang --no-default-config -fno-ident -resource-dir {stage2}/lib/clang/* -w -O2 -c "$@" \\
      -o $(basename $llvm).o
  done
  if cmp *.o; then
    echo "the same: ${{*: -1}}"
  else
    echo "error: the objects differ: ${{*: -1}}" | tee -a differing
    for object in *.o; do {stage2}/bin/llvm-objdump -dr --no-leading-addr $object > $object.txt; done
    diff *.o.txt > difference || head -40 difference
  fi
}}
"""
    return stack_derivation(
        # It is the same whichever LLVM the stack is built on.
        struct(gfx = stack.gfx, variant = {}, release = stack.release),
        "llvm-oracle",
        llvm_meta(stack) | {"description": "Sample sources, which stage 2 and the prebuilt clang must compile alike"},
        phases = {
            "install": f"""
tar -xf {llvm_source} -C $out --strip-components=2 --wildcards --no-wildcards-match-slash \\
  '*/llvm/lib/Analysis/ScalarEvolution.cpp' '*/llvm/lib/Support/APFloat.cpp' '*/llvm/lib/Transforms/Scalar/SROA.cpp'
tar -xf {amd_llvm_source} -C $out --strip-components=3 --wildcards '*/amd/device-libs'
""",
        },
        checks = {
            "host-code": compare + f"""
for file in $out/lib/{{Analysis,Support,Transforms/Scalar}}/*.cpp; do
  same --target={TRIPLE} {host} -std=c++17 -I{stage2}/include $file
done
test ! -e differing
""",
            "gpu-code": compare + f"""
{EACH_TARGET}
  for file in $out/ocml/src/{{erf,lgamma_r,pow,tgamma,trigredlarge,j0}}[DF].cl; do
    same --target=amdgcn-amd-amdhsa -mcpu=$target -nogpulib -cl-std=CL2.0 -I$out/{{irif,ocml,oclc,ockl}}/inc $file
  done
done
test ! -e differing
""",
        },
    )
