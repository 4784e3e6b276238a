//! The compilers among other ROCms, and behind modules.

use rstore_tests::{module_systems, tool};

use crate::Sdk;

/// Has every file that the SDK has, and each of them spoils whatever uses it.
pub const LOOK_ALIKE: &str = r#"
    (cd $rocm; find -L . -type d) | sed 's|^|fake/|' | xargs mkdir -p
    printf '#!/bin/false\n#error the look-alike was used\n' > bad; chmod +x bad
    (cd $rocm; find -L . -type f) | python3 -c 'import os, sys; [os.link("bad", "fake/" + f.strip()) for f in sys.stdin]'
"#;

pub const WRONG: [&str; 9] = [
    "ROCM_PATH=$PWD/fake",
    "HIP_PATH=$PWD/fake",
    "HIP_CLANG_PATH=$PWD/fake/llvm/bin",
    "HIP_DEVICE_LIB_PATH=$PWD/fake/amdgcn/bitcode",
    "DEVICE_LIB_PATH=$PWD/fake/amdgcn/bitcode",
    "HSA_PATH=$PWD/fake",
    "LLVM_PATH=$PWD/fake/llvm",
    "LIBRARY_PATH=$PWD/fake/lib:$PWD/fake/llvm/lib",
    "LD_LIBRARY_PATH=$PWD/fake/lib:$PWD/fake/llvm/lib",
];

pub const HIPCC_AND_OPENMP: &str = "
    hipcc --offload-arch=gfx90a sine.hip -o sine; ./sine
    amdclang -fopenmp --offload-arch=gfx90a sum.c -o sum; ./sum";

#[test]
fn everything_builds_whatever_the_variables_say() {
    let sdk = Sdk::new();
    tool("/usr/bin/cmake", "cmake");
    sdk.sh(&format!(
        "rstore profile install -p $p rocm $options; {LOOK_ALIKE}"
    ))
    .ok();
    for wrong in WRONG.into_iter().chain(["NOTHING=1"]) {
        let script = format!(
            "eval \"$(rstore env -p $p)\"; unset ROCM_PATH HIP_PATH; export {wrong}; set -x
             {HIPCC_AND_OPENMP}
             amdclang++ -x hip --offload-arch=gfx90a sine.hip -o sine; ./sine
             amdclang -D__HIP_PLATFORM_AMD__ -I$rocm/include hiprtc.c -lhiprtc
             AMD_COMGR_CACHE=0 ./a.out gfx90a > kernel
             rm -rf build; cmake -S hip_project -B build -DSOURCES=$PWD -DCMAKE_HIP_ARCHITECTURES=gfx90a
             cmake --build build; build/sine"
        );
        sdk.sh(&script).ok();
    }
}

#[test]
fn hips_own_rocm_path_breaks_an_unconfigured_clang_but_not_ours() {
    let sdk = Sdk::new();
    sdk.site
        .write("region.c", "void f(void) {\n#pragma omp target\n;\n}\n");
    let compile = |clang: &str, root: &str| {
        sdk.sh(&format!(
            "path() {{ rstore build --no-link $options $1; }}
             ROCM_PATH=$(path {root}) $(path {clang})/bin/clang -fopenmp --offload-arch=gfx90a -c region.c"
        ))
    };
    compile("llvm", "hip-runtime")
        .exits(1)
        .says("cannot find ROCm device library");
    compile("llvm", "rocm").ok();
    compile("rocm-llvm", "hip-runtime").ok();
}

#[test]
fn the_compiler_and_hip_work_when_installed_separately() {
    let sdk = Sdk::new();
    sdk.sh(&format!(
        "rstore profile install -p $p rocm-llvm $options; rstore profile install -p $p hip $options
         {LOOK_ALIKE} eval \"$(rstore env -p $p)\"; {HIPCC_AND_OPENMP}
         export {}; {HIPCC_AND_OPENMP}",
        WRONG.join(" ")
    ))
    .ok();
    let other = sdk.sh("rstore profile install -p $p hip ${options/gfx1100/gfx942}");
    other.exits(1).says("two builds of one component");
}

#[test]
fn both_module_systems_compile_with_it() {
    let sdk = Sdk::new();
    sdk.sh("rstore profile install -p $p rocm $options").ok();
    for (format, start) in module_systems() {
        let ran = sdk.sh(&format!(
            "rstore module -p $p --dir {format} --format {format} --library-path
             {start}; module load $p; module help $p; rstore doctor || true; {HIPCC_AND_OPENMP}"
        ));
        let ran = ran
            .ok()
            .says("/mix-llvm21.1.8-hip6.4.3-g1")
            .says("not an AMD release");
        ran.says("GPU targets: gfx1100, gfx90a")
            .never_says("but the ROCm in use");
    }
}

#[test]
fn easybuild_builds_against_the_module() {
    let sdk = Sdk::new();
    let eb = rstore_tests::unpacked_tool("easybuild/bin/eb");
    let name = format!("{}/6.4", sdk.profile);
    sdk.site.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(sine HIP)\nadd_executable(sine sine.hip)\ninstall(TARGETS sine)\n",
    );
    // The easyblock of ROCm's own packages, which asks for the root of ROCm-LLVM.
    sdk.site.write(
        "sine-1.eb",
        format!(
            "easyblock = 'ROCmComponent'\nname = 'sine'\nversion = '1'\nhomepage = 'none'\ndescription = 'A kernel'\n\
             toolchain = SYSTEM\ncompiler_toolchain = 'rocm-llvm'\ndependencies = [('{name}', EXTERNAL_MODULE)]\n\
             sources = [{{'filename': it, 'extract_cmd': 'cp %s .'}} for it in ['sine.hip', 'CMakeLists.txt']]\n\
             sanity_check_paths = {{'files': ['bin/sine'], 'dirs': []}}\nsanity_check_commands = ['sine']\n"
        ),
    );
    let [(_, lmod), _] = module_systems();
    let ran = sdk.sh(&format!(
        "rstore profile install -p $p rocm $options; rstore module -p $p --dir lua --version 6.4 --easybuild
         {lmod}; PATH=$(dirname {eb}):$PATH
         eb sine-1.eb --prefix $PWD/eb --sourcepath $PWD --disable-rpath --external-modules-metadata lua/$p/.easybuild.cfg"
    ));
    ran.ok().says("Installation ended successfully");
    assert_eq!(
        sdk.code_objects("eb/software/sine/1/bin/sine"),
        ["gfx1100", "gfx90a"]
    );
}
