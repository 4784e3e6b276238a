//! What build systems expect of /opt/rocm, asked of a profile whose packages were installed apart.

use rstore_tests::tool;

use crate::Sdk;
use crate::environment::{LOOK_ALIKE, WRONG};

const SITE: &str = r#"
load("@rocm//bootstrap.star", "ENV", "LINKS", "SHELL")
load("@rocm//stack.star", "OPTIONS")
defaults = OPTIONS
def packages(options):
    install = "mkdir $out/include $out/lib; cp %s $out/lib/libextra.so; echo '#define EXTRA 7' > $out/include/extra.h"
    return {"extra": derivation(name = "extra", shell = SHELL, links = LINKS, env = ENV, phases = {"install": install % source("libextra.so")})}
"#;

#[test]
fn the_compilers_see_the_whole_profile_and_programs_outlive_its_generation() {
    let sdk = Sdk::new();
    sdk.site.write("rstore.star", SITE);
    sdk.site.write("extra.c", "int extra(void) { return 7; }");
    sdk.site.write(
        "use.cpp",
        "#include <extra.h>\nextern \"C\" int extra();\nint main() { return extra() != EXTRA; }",
    );
    let ran = sdk.sh(&format!(
        "gcc -shared -fPIC extra.c -o libextra.so
         for package in rocm-llvm hip .#extra; do rstore profile install -p $p $package $options > generation; done
         {LOOK_ALIKE} export {}; top=$(cat generation); PATH=$RSTORE_ROOT/profiles/$p/bin:$PATH
         test $(hipconfig --path) = $top; test $(hipconfig -R) = $top; test $(hipconfig -l) = $top/lib/llvm/bin
         amdclang++ use.cpp -lextra; ./a.out
         hipcc --offload-arch=gfx90a use.cpp -lextra; ./a.out
         sed 's/#include <float.h>/#include <extra.h>\\\\n&/' hiprtc.c > rtc.c
         amdclang -D__HIP_PLATFORM_AMD__ rtc.c -lhiprtc -o rtc; ./rtc gfx90a > kernel
         unset LD_LIBRARY_PATH; /lib64/ld-linux-x86-64.so.2 --list ./a.out > /dev/null
         sed 's/-profile/-retired/g' a.out > later; chmod +x later; ./later; ldd later",
        WRONG.join(" ")
    ));
    ran.ok().says("-extra/lib/libextra.so");
}

#[test]
fn the_users_folders_come_before_the_sdks_and_the_hosts_after() {
    let sdk = Sdk::new();
    sdk.site.write("own.c", "int only_mine(void) { return 0; }");
    sdk.site.write(
        "use.c",
        "#include <hip/hip_version.h>\nint only_mine(void);\nint main(void) { return only_mine(); }",
    );
    sdk.site
        .write("host/usr/include/hip/hip_version.h", "#error the host's");
    sdk.site.write("mine/hip/hip_version.h", "#error my own");
    sdk.sh("gcc -c own.c; ar rc libhiprtc.a own.o; cp lib{hiprtc,omp}.a
            $rocm/bin/hipcc use.c -L. -lhiprtc; $rocm/bin/amdclang use.c -L. -lomp
            $rocm/bin/amdclang --sysroot=host -c use.c")
        .ok();
    for option in ["-I", "-isystem"] {
        sdk.sh(&format!("$rocm/bin/amdclang {option} mine -c use.c"))
            .exits(1)
            .says("my own");
    }
}

#[test]
fn command_lines_written_for_amds_compilers_work() {
    let sdk = Sdk::new();
    sdk.site.write("f.c", "int f(void) { return 42; }");
    sdk.site.write("g.cpp", "int g() { return 0; }");
    sdk.site.write(
        "main.cpp",
        "extern \"C\" int f();\nint g();\nint main() { return f() + g() != 42; }",
    );
    sdk.sh("PATH=$rocm/llvm/bin:$rocm/bin:$PATH; gcc -c f.c; ar rc libf.a f.o
            hipcc -Werror --offload-arch=gfx90a -parallel-jobs=4 -famd-opt main.cpp f.o g.cpp; ./a.out
            amdclang++ -Werror -fopenmp -fopenmp-target-fast -x c++ main.cpp libf.a g.cpp; ./a.out
            gpu=hip-amdgcn-amd-amdhsa-gfx90a
            clang-offload-bundler -type=o -targets=host-x86_64-unknown-linux,$gpu -input=/dev/null -input=f.c -output=bundle
            clang-offload-bundler -type=o -list -input=bundle")
        .ok()
        .says("hip-amdgcn-amd-amdhsa--gfx90a");
}

#[test]
fn what_build_systems_probe_for_is_there() {
    let sdk = Sdk::new();
    tool("/usr/bin/perl", "perl");
    let ran = sdk.sh("PATH=$rocm/bin:$PATH; cat $rocm/.info/version
         amdclang version.c -lrocm-core; ./a.out
         rocminfo || true
         hipify-perl fill.cu > fill.hip; hipcc --offload-arch=gfx90a -fsyntax-only fill.hip
         amdclang -fsanitize=address -shared-libsan overflow.c; ASAN_OPTIONS=symbolize=0 ./a.out || true");
    let ran = ran.ok().says("6.4.3-").says("ROCk module");
    ran.says("heap-buffer-overflow");
}

#[test]
fn findhip_links_a_program_whatever_the_variables_say() {
    let sdk = Sdk::new();
    tool("/usr/bin/cmake", "cmake");
    sdk.site.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(old CXX)\nfind_package(HIP MODULE REQUIRED)
         set_source_files_properties(sine.cpp PROPERTIES HIP_SOURCE_PROPERTY_FORMAT 1)
         hip_add_executable(sine sine.cpp HIPCC_OPTIONS --offload-arch=gfx90a)",
    );
    sdk.sh(&format!(
        "cp sine.hip sine.cpp; {LOOK_ALIKE} export {}
         cmake -B b -DCMAKE_MODULE_PATH=$rocm/lib/cmake/hip; make -C b; b/sine",
        WRONG.join(" ")
    ))
    .ok();
}

/// A prefix with this machine's GCC, and a newer one that lacks its C++ headers.
const TWO_GCCS: &str = r#"
    own=$(dirname $(g++ -print-libgcc-file-name)); mkdir -p root$own root${own%/*}/99 root/usr/lib64
    ln -s /usr/include root/usr; cp -rs $own/* root$own; cp $own/crtbegin.o root${own%/*}/99
    cp $(g++ -print-file-name=libstdc++.so.6) root/usr/lib64; ln -s libstdc++.so.6 root/usr/lib64/libstdc++.so
"#;

#[test]
fn a_gcc_without_cxx_headers_is_passed_over() {
    let compile = "$rocm/bin/amdclang++ --sysroot=$PWD/root -fsyntax-only hello.cpp";
    Sdk::new().sh(&format!("{TWO_GCCS} {compile}")).ok();
}

#[test]
fn host_gcc_is_used_to_compile_and_to_run_and_is_missed_aloud() {
    let sdk = Sdk::new();
    let ran = sdk.sh(&format!(
        "{TWO_GCCS} rstore build rocm-llvm $options --set host_gcc=$PWD/root/usr
         result/bin/amdclang++ -v hello.cpp; ./a.out; ldd a.out"
    ));
    ran.ok()
        .says("/root/usr/lib/gcc/")
        .says("/root/usr/lib64/libstdc++.so.6");
    for (removed, cause) in [("include", "no GCC with C++ headers;"), ("lib", "no GCC;")] {
        let script = format!("rm -r root/usr/{removed}; result/bin/amdclang++ hello.cpp");
        sdk.sh(&script).exits(1).says("host_gcc=").says(cause);
    }
    let again = sdk.sh("! rstore build rocm-llvm $options --set host_gcc=$PWD/root/usr");
    again.ok().says("host_gcc").says("crtbegin.o");
}

#[test]
#[ignore = "compiles gdb, hipify-clang, OpenCL and AMD SMI, which takes 20 CPU minutes"]
fn the_tools_work_beside_rocm_in_one_profile() {
    let sdk = Sdk::new();
    crate::build(&sdk.site, "amdsmi gdb hipify llvm-dev opencl").ok();
    let ran = sdk.sh(&format!(
        "for package in rocm amdsmi gdb hipify llvm-dev opencl; do rstore profile install -p $p $package $options > generation; done
         {LOOK_ALIKE} export {}; top=$(cat generation); PATH=$top/bin:$PATH
         test $($top/llvm/bin/llvm-config --prefix) = $top/lib/llvm
         cmake -S llvm_project -B b -DCMAKE_PREFIX_PATH=$top/llvm; make -C b; b/shared; b/static
         amdclang platforms.c -lOpenCL; ./a.out
         amdclang amdsmi_version.c -lamd_smi; ./a.out
         hipify-clang --version
         hipcc -g --offload-arch=gfx90a sine.hip -o sine; rocgdb -batch -ex 'break main' -ex run -ex 'python print(6 * 7)' sine",
        WRONG.join(" ")
    ));
    let ran = ran.ok().says("AMD Accelerated Parallel Processing");
    ran.says("Breakpoint 1, main").says("42\n");
}
