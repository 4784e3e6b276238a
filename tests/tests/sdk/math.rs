//! How the math libraries are made: in batches, or of Debian's binaries. Only the ignored test builds them.

use rstore_tests::tool;

use crate::{Sdk, build};

const SCRIPTS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../derivations/recipes/lib/scripts"
);

#[test]
fn a_file_means_the_same_in_a_batch_as_alone() {
    tool("/usr/bin/cmake", "cmake");
    let sdk = Sdk::new();
    for (file, text) in [
        (
            "config.h",
            "#pragma once\n#ifndef WIDTH\n#define WIDTH 1\n#endif",
        ),
        (
            "a.cpp",
            "#include \"config.h\"\n#define OWN 2\nint a() { return OWN * WIDTH; }",
        ),
        (
            "b.cpp",
            "#ifdef OWN\n#error a macro has leaked\n#endif\nint b() { return 3; }",
        ),
        (
            "c.cpp",
            "#define WIDTH 4\n#include \"config.h\"\nint c() { return WIDTH; }",
        ),
        ("d.cpp", "int d() { return GIVEN; }"),
        ("e.cpp", "int e() { return GIVEN + 1; }"),
        (
            "f_twin.cpp",
            "static int name = 7;\nint f() { return name; }",
        ),
        ("g.cpp", "static int name = 8;\nint g() { return name; }"),
        (
            "main.cpp",
            "#include <cstdio>\nint a(), b(), c(), d(), e(), f(), g();
             int main() { printf(\"%d%d%d%d%d%d%d\\n\", a(), b(), c(), d(), e(), f(), g()); }",
        ),
        (
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.5)\nproject(tiny CXX)
             add_executable(tiny a.cpp b.cpp c.cpp d.cpp e.cpp f_twin.cpp g.cpp main.cpp)
             set_property(SOURCE d.cpp e.cpp PROPERTY COMPILE_DEFINITIONS GIVEN=5)",
        ),
    ] {
        sdk.site.write(format!("tiny/{file}"), text);
    }
    let ran = sdk.sh(&format!(
        "cmake -S tiny -B build -DCMAKE_CXX_COMPILER=$rocm/bin/amdclang++ -DCMAKE_PROJECT_INCLUDE={SCRIPTS}/batches.cmake \
           -DBATCH_TARGET=tiny -DBATCH_SIZE=3 -DBATCH_ALONE=main -DBATCH_APART=twin >&2
         cmake --build build | grep -c 'Building CXX'; build/tiny"
    ));
    // They are a, b and g; c; d and e; f; and main.
    assert_eq!(ran.ok().stdout, "5\n2345678\n");
}

const BACKPORTED: &str = r#"
load("@rocm//component.star", "rocm_component")
load("@rocm//stack.star", "OPTIONS", "stack")

defaults = dict(OPTIONS, backport = True)

def packages(options):
    backport = "python3 %s/backport.py $out/lib/libnew.so $out/lib/new/libnew-runtime.so" % source("backport")
    install = "install -D -t $out/lib libnew.so\n" + (backport if options.backport else "")
    phases = {"configure": None, "build": None, "install": install}
    return {"new": rocm_component(stack(options), name = "new", source = source("new"), kernels = False, phases = phases, consumer = source("use.c"))}
"#;

const NEW: &str = r#"
#include <dlfcn.h>
#include <filesystem>
#include <regex>
#include <sstream>
#include <sys/stat.h>

extern "C" int answer() try {
  struct stat status;
  std::ostringstream text;
  text << std::filesystem::path("a/4.txt").stem().string() << !fstat(1, &status) + !!dlopen(nullptr, RTLD_NOW);
  std::rethrow_exception(std::make_exception_ptr(std::stoi(std::regex_replace(text.str(), std::regex("[a-z]"), ""))));
} catch (int thrown) {
  return thrown;
}
"#;

#[test]
fn a_library_from_a_newer_system_runs_on_glibc_2_28_once_it_is_backported() {
    let sdk = Sdk::new();
    sdk.site.write("rstore.star", BACKPORTED);
    sdk.site.write("new.cpp", NEW);
    let consumer = "int answer(void);\nint main(void) { return answer() != 42; }";
    sdk.site.write("use.c", consumer);
    sdk.sh(&format!(
        "cp -r {SCRIPTS}/backport .; mkdir new; g++ -std=c++17 -O2 -shared -fPIC new.cpp -o new/libnew.so"
    ))
    .ok();
    build(&sdk.site, ".#new --set backport=false").exits(1);
    let new = build(&sdk.site, ".#new").path();

    // A program's own C++ library and templates are neither used nor disturbed.
    let program = r#"#include <regex>
        extern "C" int answer();
        int main() { return answer() != 42 || !std::regex_match("b", std::regex("[a-c]", std::regex::collate)); }"#;
    sdk.site.write("program.cpp", program);
    sdk.sh(&format!(
        "g++ -O2 program.cpp -rdynamic {0}/lib/libnew.so -o program
         LD_BIND_NOW=1 LD_DEBUG=bindings ./program 2> bound; grep -c 'to .*libnew-runtime' bound
         ! grep -E 'file [^ ]*libnew[^ ]* .* to (./program|[^ ]*libstdc).*`_Z' bound",
        new.display()
    ))
    .ok();

    // What it has no answer for stops the build.
    let newer = "#include <unistd.h>\nextern \"C\" int other() { return gettid(); }";
    sdk.site.write("other.cpp", newer);
    sdk.sh("g++ -std=c++17 -shared -fPIC new.cpp other.cpp -o new/libnew.so")
        .ok();
    build(&sdk.site, ".#new").exits(1).says("gettid");
}

#[test]
#[ignore = "compiles the math libraries, for hours"]
fn every_librarys_trial_compiles_in_a_profile_of_rocm_libs() {
    let sdk = Sdk::new();
    let options = crate::OPTIONS.replace(",gfx1100", "");
    crate::downloading(&sdk.site, &format!("build --no-link rocm-libs {options}")).ok();
    let ran = sdk.sh(&format!(
        "rstore profile install -p $p rocm-libs {options} >&2; rstore test -p $p"
    ));
    for trial in ["rocblas", "hipblas", "hiprand", "fft", "sparse", "solver"] {
        assert!(ran.stdout.contains(trial), "{trial}");
    }
    ran.ok();
}
