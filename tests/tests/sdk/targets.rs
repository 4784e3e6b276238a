//! Which GPUs each way of compiling builds for, and what a target region may call.

use rstore_tests::tool;

use crate::Sdk;

const SET: &str = "gfx1100 gfx90a";

#[test]
fn the_default_is_the_gfx_set_and_a_named_target_replaces_it() {
    let sdk = Sdk::new();
    sdk.site.write("list", "'--offload-arch=gfx908,gfx942'");
    sdk.site.write("a.cpp", "");
    let both = "gfx908 gfx942";
    for (command, expected) in [
        ("amdclang++ -x hip a.cpp", SET),
        ("clang++ sine.hip --offload-arch=", SET),
        ("$rocm/llvm/bin/clang-21 sine.hip", SET),
        ("amdclang++ sine.hip --no-offload-arch=gfx1100", "gfx90a"),
        ("amdclang++ sine.hip --offload-arch=gfx908,gfx942", both),
        ("amdclang++ sine.hip --cuda-gpu-arch=gfx908,gfx942", both),
        ("amdclang++ sine.hip @list", both),
        ("amdclang++ a.cpp", ""),
        ("hipcc a.cpp @list", both),
        ("HCC_AMDGPU_TARGET=gfx908 hipcc a.cpp", "gfx908"),
        (
            "HIPCC_COMPILE_FLAGS_APPEND=--offload-arch=gfx908 hipcc a.cpp",
            "gfx908",
        ),
        ("amdclang -fopenmp sum.c", ""),
        ("amdclang -fopenmp $amd sum.c", SET),
        (
            "amdclang -fopenmp $amd -Xopenmp-target=amdgcn-amd-amdhsa -march=gfx908 sum.c",
            "gfx908",
        ),
        ("hipcc -fopenmp $amd --offload-arch=gfx908 a.cpp", "gfx908"),
    ] {
        let ran = sdk.sh(&format!(
            "PATH=$rocm/bin:$PATH amd=-fopenmp-targets=amdgcn-amd-amdhsa; {command} -### 2> said
             grep -oP 'target-cpu\" \"\\Kgfx\\w+' said | sort -u | xargs"
        ));
        assert_eq!(ran.ok().stdout.trim(), expected, "{command}");
    }
}

#[test]
fn cmake_takes_the_gfx_set_unless_the_project_names_a_target() {
    let sdk = Sdk::new();
    tool("/usr/bin/cmake", "cmake");
    sdk.site
        .write("k.cpp", "__attribute__((device)) int k = 1;");
    let project = "cmake_minimum_required(VERSION 3.21)\nproject(p CXX)
        find_package(hip REQUIRED)\nadd_library(k OBJECT k.cpp)\ntarget_link_libraries(k hip::device)
        target_compile_options(k PRIVATE ${OWN})\nset_target_properties(k PROPERTIES CXX_STANDARD 17)";
    sdk.site.write("CMakeLists.txt", project);
    // In one folder, so that a choice that the cache kept would show.
    for (options, expected) in [
        ("", SET),
        ("-DOWN=--offload-arch=gfx908", "gfx908"),
        ("-DOWN= -DGPU_TARGETS=gfx942", "gfx942"),
        ("-DOWN=--offload-arch=gfx908 -DGPU_TARGETS=", "gfx908"),
    ] {
        sdk.sh(&format!(
            "cmake -B b -DCMAKE_PREFIX_PATH=$rocm -DCMAKE_CXX_COMPILER=$rocm/bin/amdclang++ {options}
             cmake --build b; cp b/CMakeFiles/k.dir/k.cpp.o k.o"
        ))
        .ok();
        assert_eq!(sdk.code_objects("k.o").join(" "), expected, "{options}");
    }
}

#[test]
fn the_enumerator_gives_a_listed_target_or_else_the_gfx_set() {
    let sdk = Sdk::new();
    sdk.site
        .write("target.lst", "\u{feff}gfx908:xnack-\r\n#gfx900\r\ngfx942");
    let ask = |list: &str, option: &str| {
        let command = format!("ROCM_TARGET_LST={list} $rocm/bin/rocm_agent_enumerator {option}");
        sdk.sh(&command).ok().stdout
    };
    assert_eq!(ask("target.lst", "-t GPU"), "gfx908\ngfx942\n");
    assert_eq!(ask("target.lst", "-name"), "gfx908:xnack-\ngfx942\n");
    let on_host = |properties: &str, option: &str| {
        let script = format!(
            "unshare -rm sh -ec 'mount -t tmpfs none /sys/class; node=/sys/class/kfd/kfd/topology/nodes/1
             mkdir -p $node; echo {properties} > $node/properties; $0/bin/rocm_agent_enumerator {option}' $rocm"
);
        sdk.sh(&script).ok().stdout
    };
    assert_eq!(on_host("gfx_target_version 0", ""), "gfx1100\ngfx90a\n");
    assert_eq!(on_host("gfx_target_version 90402", ""), "gfx942\n");
    assert_eq!(
        on_host("gfx_target_version 90402", "-t GPU"),
        "gfx1100\ngfx90a\n"
    );
}

#[test]
fn a_target_region_has_the_c_library_and_what_cannot_work_fails_to_link() {
    let sdk = Sdk::new();
    let compile = "$rocm/bin/amdclang -fopenmp --offload-arch=gfx90a";
    sdk.sh(&format!(
        "{compile} say.c -o say; OMP_TARGET_OFFLOAD=DISABLED ./say
         $rocm/bin/llvm-objcopy --dump-section .llvm.offloading=image say; grep -a 'the %s says %d' image > /dev/null"
    ))
    .ok()
    .says("the host says 42");
    sdk.site.write(
        "home.c",
        "#include <stdlib.h>\nint main(int n, char **v) {\n#pragma omp target map(n)\nn = !getenv(\"HOME\");\nreturn n; }",
    );
    sdk.sh(&format!("{compile} home.c"))
        .exits(1)
        .says("undefined symbol: getenv");
}

#[test]
fn targets_that_have_passed_are_not_compiled_for_again_in_another_set() {
    let sdk = Sdk::new();
    let work = sdk
        .sh("rstore build rocm --dry-run --json ${options% *} gfx1100")
        .json();
    for name in work["checked"].as_array().unwrap() {
        assert!(
            ["rocm-llvm", "hip", "rocm"].contains(&name.as_str().unwrap()),
            "{work}"
        );
    }
    sdk.sh("rstore build --no-link rocm ${options% *} gfx1100")
        .ok()
        .never_says("-for-gfx")
        .never_says("cmake-finds-hip");
}

#[test]
fn the_sdk_passes_its_checks_for_a_generic_target_and_one_with_features() {
    let build = "rstore build --no-link rocm ${options% *} gfx11-generic,gfx942:sramecc+:xnack-";
    Sdk::new()
        .sh(&format!("$({build})/bin/rocm_agent_enumerator -t GPU"))
        .ok()
        .says("gfx11-generic\ngfx942\n");
}
