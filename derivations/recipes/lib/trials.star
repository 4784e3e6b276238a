"""What `rstore test` runs: shell text that puts each program and its script into a prefix."""

load("//lib/shell.star", "words")

def _trial(name, program, compiler, flags, run):
    file = program.split("/")[-1]
    copied = source(program)
    lines = words([
        "#!/bin/sh -e",
        f'{compiler} "$ROCM_PATH/share/rstore/programs/{file}" {flags} -o program',
        '[ -n "$RSTORE_GPUS" ] || exit 77',
        run,
    ])
    return f"""
mkdir -p $out/share/rstore/tests $out/share/rstore/programs && cd $out/share/rstore
cp {copied} programs/{file}
printf '%s\\n' {lines} > tests/{name} && chmod +x tests/{name}
"""

def _offload_trial(name, program, compiler, gfx):
    flags = " ".join(["-fopenmp"] + ["--offload-arch=" + target for target in gfx])
    run = "OMP_TARGET_OFFLOAD=MANDATORY ./program | tee said; grep -q 'sum 500500 on the device' said"
    return _trial(name, program, compiler + " -O1", flags, run)

def openmp_trial(gfx):
    return _offload_trial("openmp", "//lib/checks/sum.c", "amdclang", gfx)

def fortran_trial(gfx):
    return _offload_trial("fortran", "//components/flang/checks/sum.f90", "amdflang", gfx)

def hip_trial():
    run = "./program > said || { cat said; exit 1; }; cat said; grep -q 'the GPU says' said"
    return _trial("hip", "//lib/checks/sine.hip", "hipcc", "", run)

def rocblas_trial():
    flags = '-D__HIP_PLATFORM_AMD__ -I"$ROCM_PATH/include" -lrocblas -lamdhip64'
    return _trial("rocblas", "//components/rocblas/checks/gemm.c", "amdclang", flags, "./program")
