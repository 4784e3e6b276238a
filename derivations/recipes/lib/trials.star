"""What `rstore test` runs: shell text that puts each program and its script into a prefix."""

load("//lib/shell.star", "words")

_WITH_A_GPU = '[ -n "$RSTORE_GPUS" ] || exit 77'
_ON_GPU = source("//lib/checks/on_gpu.hpp")
_PRETEND_GPU = source("//lib/checks/pretend_gpu.cpp")

def _trial(name, programs, lines):
    """In `lines`, `$programs` is the folder of the files, and `$gfx` is the targets."""
    copies = "".join(["cp -r %s programs/%s\n" % (source(program), program.split("/")[-1]) for program in programs])
    script = words(["#!/bin/sh -e", 'programs="${0%/*}/../programs" gfx=$(cat "${0%/*}/../gfx")'] + lines)
    return f"""
mkdir -p $out/share/rstore/tests $out/share/rstore/programs
cd $out/share/rstore
{copies}
printf '%s\\n' {script} > tests/{name}
chmod +x tests/{name}
"""

def _says(command, text):
    return [f"{command} > said || {{ cat said; exit 1; }}", "cat said", f"grep -q '{text}' said || {{ echo 'it did not say: {text}'; exit 1; }}"]

def _offload_trial(name, program, compiler, text):
    file = program.split("/")[-1]
    compile = f'{compiler} -O1 -fopenmp $(printf -- "--offload-arch=%s " $gfx) "$programs/{file}" -o program'
    return _trial(name, [program], [compile, _WITH_A_GPU] + _says("OMP_TARGET_OFFLOAD=MANDATORY ./program", text))

def openmp_trial():
    return _offload_trial("openmp", "//lib/checks/sum.c", "amdclang", "sum 500500 on the device")

def openmp_trials():
    return openmp_trial() + _offload_trial("openmp-printf", "//lib/checks/say.c", "amdclang", "the device says 42")

def fortran_trial():
    return _offload_trial("fortran", "//components/flang/checks/sum.f90", "amdflang", "sum 500500 on the device")

def _hip_trial(name, program, text):
    compile = 'hipcc "$programs/%s" -o program' % program.split("/")[-1]
    return _trial(name, [program], [compile, _WITH_A_GPU] + _says("./program", text))

def hip_trial():
    return _hip_trial("hip", "//lib/checks/sine.hip", "the GPU says")

def hip_trials():
    hiprtc = [
        'hipcc -D__HIP_PLATFORM_AMD__ "$programs/hiprtc.c" -lhiprtc -o compile',
        'hipcc -D__HIP_PLATFORM_AMD__ "$programs/load_kernel.c" -o load',
        "for target in $gfx; do ./compile $target > $target.co; done",
        _WITH_A_GPU,
    ]
    cmake = [
        "printf 'cmake_minimum_required(VERSION 3.21)' > version.cmake",
        "cmake -P version.cmake 2> /dev/null && command -v make > /dev/null || { echo 'skipped: it needs make, and CMake 3.21'; exit 77; }",
        'cmake -S "$programs/hip_project" -B . -G "Unix Makefiles" -DSOURCES="$programs"',
        "make",
        "./host",
        _WITH_A_GPU,
    ]
    return (
        hip_trial() +
        _hip_trial("hip-printf", "//lib/checks/say.hip", "the device says 42") +
        _trial("hiprtc", ["//components/hip-runtime/checks/hiprtc.c", "//lib/checks/load_kernel.c"], hiprtc + _says("./load *.co", "the GPU says")) +
        _trial("hip-cmake", ["//lib/checks/hip_project", "//lib/checks/hip_host.cpp"], cmake + _says("./sine", "the GPU says"))
    )

# A trial's program, and the packages whose libraries it calls.
_OF_LIBRARIES = {
    "rocblas": ("//components/rocblas/checks/gemm.cpp", ["rocblas"]),
    "hipblas": ("//components/hipblas/checks/multiply.cpp", ["hipblas"]),
    "hiprand": ("//components/hiprand/checks/draw.cpp", ["hiprand"]),
    "fft": ("//components/rocfft/checks/transform.cpp", ["rocfft", "hipfft"]),
    "sparse": ("//components/rocsparse/checks/sparse.cpp", ["rocsparse", "hipsparse"]),
    "solver": ("//components/rocsolver/checks/solve.cpp", ["rocblas", "rocsolver", "hipsolver"]),
}

def _library_trial(name, program, libraries):
    file, links = program.split("/")[-1], " ".join(["-l" + library for library in libraries])
    compile = f'amdclang++ -D__HIP_PLATFORM_AMD__ "$programs/{file}" {links} -lamdhip64 -o program'
    return _trial(name, [program], [compile, _WITH_A_GPU, "./program"])

def library_trials(members):
    """Each compares a result with the host's."""
    held = {name: trial for name, trial in _OF_LIBRARIES.items() if all([library in members for library in trial[1]])}
    return "".join([_library_trial(name, *trial) for name, trial in held.items()]) + f"cp {_ON_GPU} $out/share/rstore/programs/on_gpu.hpp\n"

def launches(trial, kernel, gfx):
    """Checks that, on each target, a library's trial gets as far as launching a kernel whose name begins so."""
    program, libraries = _OF_LIBRARIES[trial]
    program, links = source(program), " ".join(["-l" + library for library in libraries])
    script = f"""
cp {_ON_GPU} on_gpu.hpp
c++ -D__HIP_PLATFORM_AMD__ -shared -fPIC {_PRETEND_GPU} -o gpu.so
c++ -D__HIP_PLATFORM_AMD__ -I. -I$out/include {program} -L$out/lib -Wl,-rpath,$out/lib {links} -lamdhip64 -o program
# Nothing runs, so the result is wrong.
PRETEND_GPU=$gfx LD_PRELOAD=./gpu.so ./program > said || true
cat said
grep -q '^launched {kernel}' said
grep -q "elements differ from the host's" said
"""
    return {"launches-for-" + target: (script, [target]) for target in gfx}
