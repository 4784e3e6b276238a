use rstore_tests::tool;
use serde_json::json;

use crate::{Sdk, build};

#[test]
fn hipcc_builds_for_exactly_the_gfx_set_unless_told_otherwise() {
    let sdk = Sdk::new();
    sdk.sh("$rocm/bin/hipcc sine.hip -o sine; ./sine").ok();
    assert_eq!(sdk.code_objects("sine"), ["gfx1100", "gfx90a"]);
    sdk.sh("$rocm/bin/hipcc --offload-arch=gfx942 sine.hip -o other")
        .ok();
    assert_eq!(sdk.code_objects("other"), ["gfx942"]);
    let doctor = sdk.sh("rstore doctor ./sine").ok();
    doctor
        .says("-hip-runtime/lib/libamdhip64")
        .says("-rocr/lib/libhsa-runtime64");
}

#[test]
fn the_compilers_settings_cause_no_warning() {
    let script =
        "for step in -E -c ''; do $rocm/bin/amdclang++ -Werror $step hello.cpp > out; done";
    assert_eq!(Sdk::new().sh(script).ok().stderr, "");
}

#[test]
fn hiprtc_compiles_at_run_time() {
    let ran = Sdk::new().sh(
        "gcc -D__HIP_PLATFORM_AMD__ -I$rocm/include hiprtc.c -L$rocm/lib -Wl,-rpath,$rocm/lib -lhiprtc
         ./a.out gfx90a > kernel; $rocm/bin/llvm-readelf --notes kernel",
    );
    ran.ok().says("amdgcn-amd-amdhsa--gfx90a").says("sine.kd");
}

#[test]
fn openmp_holds_an_image_and_loads_the_stores_rocr() {
    let sdk = Sdk::new();
    let ran = sdk.sh("$rocm/bin/clang -fopenmp --offload-arch=gfx90a sum.c -o sum; LD_DEBUG=libs ./sum 2>&1 | grep -E '^sum|init: .*hsa'");
    ran.ok()
        .says("sum 500500")
        .says("-rocr/lib/libhsa-runtime64.so");
    assert_eq!(sdk.code_objects("sum"), ["gfx90a"]);
}

#[test]
fn aomp_puts_both_vendors_images_into_one_program_and_has_hip_only_if_asked() {
    let sdk = Sdk::new();
    let aomp = build(&sdk.site, "aomp --set components=comgr --set cuda_cc=8.0").path();
    let ran = sdk.sh(&format!(
        "cd {}/bin; test ! -e hipcc; ./amdclang -Werror -fopenmp --offload-arch={{gfx90a,sm_80}} ~/sum.c -o ~/sum
         cd; ./sum; $rocm/bin/llvm-objdump --offloading sum",
        aomp.display()
    ));
    ran.ok()
        .says("sum 500500")
        .says(" gfx90a\n")
        .says(" sm_80\n");
    let with_hip = build(&sdk.site, "aomp --set components=hipvdi").path();
    sdk.sh(&format!(
        "{}/bin/hipcc sine.hip; ./a.out",
        with_hip.display()
    ))
    .ok();
}

#[test]
#[ignore = "compiles flang, which takes hours"]
fn the_default_aomp_offloads_fortran_to_both_vendors() {
    let sdk = Sdk::new();
    // Flang crashes for sm_60 unless it has found the toolkit.
    let aomp = build(&sdk.site, "aomp --set cuda_cc=6.0,8.0").path();
    let ran = sdk.sh(&format!(
        "export PATH={}/bin:$PATH ROCM_PATH=/nowhere HIP_DEVICE_LIB_PATH=/nowhere
         flags=$(echo -Werror -fopenmp --offload-arch={{gfx90a,sm_60,sm_80}})
         amdflang $flags -c sum.f90; amdflang $flags sum.o -o sum; ./sum; llvm-objdump --offloading sum
         echo '#include <ISO_Fortran_binding.h>' | amdclang -fsyntax-only -x c -",
        aomp.display()
    ));
    let ran = ran.ok().says("sum 500500");
    assert_eq!(ran.says(" sm_60\n").says(" sm_80\n").stderr, "");
    assert_eq!(sdk.code_objects("sum"), ["gfx90a"]);
}

#[test]
fn the_hosts_gcc_mpi_and_python_can_use_hip() {
    let sdk = Sdk::new();
    tool("/usr/bin/mpicxx", "libopenmpi-dev");
    sdk.site.write(
        "mpi.hip",
        "#include <mpi.h>\n#define main sine_main\n#include \"sine.hip\"\n#undef main\n\
         int main() { MPI_Init(0, 0); int status = sine_main(); return MPI_Finalize() || status; }",
    );
    let ran = sdk.sh(
        "g++ -D__HIP_PLATFORM_AMD__ -I$rocm/include hip_host.cpp -L$rocm/lib -Wl,-rpath,$rocm/lib -lamdhip64; ./a.out
         OMPI_CXX=$rocm/bin/hipcc mpicxx mpi.hip -o mpi; mpirun --oversubscribe -n 2 ./mpi
         python3 -c \"import ctypes as c; v = c.c_int(); c.CDLL('$rocm/lib/libamdhip64.so').hipRuntimeGetVersion(c.byref(v)); print('Python', v.value)\"",
    );
    let ran = ran.ok().says("HIP 60443484").says("Python 60443484");
    assert_eq!(
        ran.stdout.matches("started;").count() + ran.stdout.matches("the GPU says").count(),
        2
    );
}

#[test]
fn what_programs_load_needs_no_more_than_rhel_8_has() {
    let needed = Sdk::new().sh(
        "own=$(ls $rocm/lib/*.so $rocm/llvm/lib/lib{omp,omptarget,archer,ompd,LLVMOffload}.so)
         objdump -p $own $(ldd $own | grep -o \"$RSTORE_ROOT/[^ :]*\") | grep -oE '(GLIBC|GLIBCXX|CXXABI)_[0-9.]+$' | sort -uV",
    );
    let needed = needed.ok().never_says("CXX").stdout;
    let newest = needed
        .lines()
        .last()
        .unwrap()
        .strip_prefix("GLIBC_2.")
        .unwrap();
    assert!(newest.parse::<u32>().unwrap() <= 28, "{needed}");
}

/// Kernels before 5.1 cut that line at 127 bytes, which a store's path can exceed.
#[test]
fn no_script_names_its_interpreter_in_the_store() {
    let lines = Sdk::new().sh("grep -RIhm1 '^#!' $rocm/bin $rocm/share/rstore $rocm/llvm/bin");
    lines.ok().says("#!/bin/sh").never_says("/store/");
}

#[test]
fn no_build_tool_is_in_the_closure() {
    let sdk = Sdk::new();
    let closure = sdk.sh("rstore info $rocm").ok().says("-comgr");
    closure
        .never_says("bootstrap")
        .never_says("-stage")
        .never_says("-llvm-prebuilt ");
    let find = "members=$(rstore info $rocm | grep -o \"$RSTORE_ROOT/[^ ]*\")
                find $members -name cmake -type f -o -name 'python*' -o -name cc1plus -o -name '*-gcc'";
    assert_eq!(sdk.sh(find).ok().stdout, "");
}

#[test]
fn its_own_tests_compile_and_claim_a_pass_only_on_a_gpu() {
    let ran =
        Sdk::new().sh("rstore profile install -p $p rocm $options >&2; rstore test -p $p --json");
    let tested = ran.json();
    let expected = if tested["gpus"] == json!([]) {
        "only-compiled"
    } else {
        "passed"
    };
    let results = tested["tests"].as_array().unwrap().iter();
    let results: Vec<_> = results
        .map(|test| json!([test["name"], test["result"]]))
        .collect();
    let names = [
        "hip",
        "hip-cmake",
        "hip-printf",
        "hiprtc",
        "openmp",
        "openmp-printf",
    ];
    assert_eq!(results, names.map(|name| json!([name, expected])));
}

#[test]
fn its_own_tests_tell_a_kernel_that_fails_to_launch_from_a_wrong_result() {
    let sdk = Sdk::new();
    sdk.site.write(
        "gpu.c",
        "int hipGetDeviceCount(int *count) { *count = 1; return 0; }
         int hipMalloc() { return 0; } int hipMemcpyHtoD() { return 0; }
         int hipLaunchKernel() { return 209; }",
    );
    let ran = sdk.sh(
        "gcc -shared -fPIC gpu.c -o gpu.so; $rocm/bin/hipcc --offload-arch=gfx90a sine.hip
                      LD_PRELOAD=$PWD/gpu.so ./a.out",
    );
    ran.exits(1)
        .says("the kernel failed to launch: hipErrorNoBinaryForGpu");
}
