//! `package` and `rocm_component`, on small projects of each build system.

use crate::{Sdk, build};

/// Each project's name is its build system, and each builds on the one before it.
const PROJECTS: &[(&str, &str)] = &[
    ("make/one.h", "int one(void);"),
    ("make/one.c", "int one(void) { return ONE; }"),
    (
        "make/Makefile",
        "all: libone.so fixed
libone.so: one.c ; $(CC) -shared -fPIC -DONE=$(ONE) -o $@ one.c
fixed: ; echo 'int main(void) { return 0; }' | gcc -static -x c - -o $@
install:
\t/usr/bin/install -D -t $(PREFIX)/lib libone.so
\tinstall -D -t $(PREFIX)/include one.h
\tinstall -D -t $(PREFIX)/bin fixed
\tprintf '#!%s\\necho script | %s s/t$$/ts/\\n' $$(command -v bash) $$(command -v sed) > $(PREFIX)/bin/script
\tchmod +x $(PREFIX)/bin/script",
    ),
    (
        "meson/two.h",
        "extern \"C\" {\n#include <one.h>\n}\n#include <string>\nstd::string two();\nvoid refuse();",
    ),
    (
        "meson/two.cpp",
        "#include \"two.h\"\nstd::string two() { return std::to_string(one() + 1); }
         void refuse() { std::stoi(\"no number\"); }",
    ),
    (
        "meson/meson.build",
        "project('two', 'cpp', version: '2')
         two = library('two', 'two.cpp', dependencies: meson.get_compiler('cpp').find_library('one'), install: true)
         install_headers('two.h')
         import('pkgconfig').generate(two)",
    ),
    (
        "configure/three.cpp",
        "#include <iostream>\n#include <omp.h>\n#include <two.h>
         int main() {
           try { refuse(); } catch (const std::exception &) { std::cout << one() << two(); }
           std::cout << THREE + !omp_get_max_threads() << '\\n';
         }",
    ),
    (
        "configure/configure",
        "#!/bin/sh -e
         flags=\"$(pkg-config --cflags --libs two) -lone -fopenmp\"
         c++ three.cpp -DTHREE=0 $flags && ./a.out
         echo \"all: ; c++ three.cpp -DTHREE=${2#--three=} $flags -lstdc++ -o three\" > Makefile
         echo \"install: ; install -D three ${1#--prefix=}/bin/three\" >> Makefile",
    ),
    // A formatter's settings make no Python project.
    ("cmake/pyproject.toml", "[tool.black]"),
    (
        "cmake/private.c",
        "#include <math.h>\n#include <one.h>\nint four(void) { return sqrt(16 * one()); }",
    ),
    (
        "cmake/main.c",
        "#include <stdio.h>\nint four(void);\nint main(void) { printf(\"%d\\n\", four()); }",
    ),
    (
        "cmake/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(four C)
         find_library(M m REQUIRED)\nfind_library(ONE one REQUIRED)
         add_library(private private.c)\ntarget_link_libraries(private PUBLIC ${M} ${ONE})
         add_executable(four main.c)\ntarget_link_libraries(four private)\ninstall(TARGETS four)
         install(TARGETS private EXPORT four DESTINATION lib/four)\ninstall(EXPORT four DESTINATION lib/cmake/four)",
    ),
    (
        "python/fast.c",
        "#include <Python.h>\n#include <one.h>
         static PyModuleDef fast = {PyModuleDef_HEAD_INIT, \"fast\"};
         PyObject *PyInit_fast(void) { PyObject *m = PyModule_Create(&fast); PyModule_AddIntConstant(m, \"one\", one()); return m; }",
    ),
    (
        "python/six",
        "#!/usr/bin/env python\n'Six.'\nfrom __future__ import annotations\nimport fast\nprint(fast.one + 5)",
    ),
    (
        "python/setup.py",
        "from setuptools import Extension, setup
setup(name='fast', version='1', scripts=['six'], ext_modules=[Extension('fast', ['fast.c'], libraries=['one'])])",
    ),
    (
        "pure/five.py",
        "import fast\ndef main(): print(fast.one + 4)",
    ),
    (
        "pure/pyproject.toml",
        "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'
         [project]\nname = 'five'\nversion = '5'\ndescription = ''\nscripts = {five = 'five:main'}",
    ),
];

const RECIPE: &str = r#"
load("@rocm//package.star", "package")

def packages(options):
    one = package(name = "one", source = source("make"), args = ["ONE=1"])
    two = package(name = "two", source = source("meson"), deps = [one])
    fast = package(name = "fast", source = source("python"), deps = [two])
    return {
        "one": one,
        "three": package(name = "three", source = source("configure"), deps = [two], args = ["--three=3"]),
        "four": package(name = "four", source = source("cmake"), deps = [two]),
        "fast": fast,
        "five": package(name = "five", source = source("pure"), deps = [fast]),
        "forgetful": package(name = "forgetful", source = source("pure")),
        "idle": package(name = "idle", source = source("make"), args = ["ONE=1"], phases = {"install": None}),
        "unknown": package(name = "unknown", source = source("make"), prepare = "rm Makefile"),
        "told": package(name = "told", source = source("make"), prepare = "touch CMakeLists.txt", build = "make", args = ["ONE=1"]),
        "phased": package(name = "phased", source = source("make"), env = {"WORD": "built"}, phases = {
            "after_install": "cp steps $out",
            "build": "echo $WORD >> steps",
            "install": "echo installed >> steps",
            "before_build": "ls *.c > steps",
        }),
    }
"#;

fn with_files(recipe: &str, files: &[(&str, &str)]) -> Sdk {
    let sdk = Sdk::new();
    sdk.site.write("rstore.star", recipe);
    for (file, text) in files {
        sdk.site.write(file, text);
    }
    sdk
}

/// With none of the SDK's options, since a package needs neither LLVM nor a gfx set.
fn build_plain(sdk: &Sdk, targets: &str) -> rstore_tests::Ran {
    crate::downloading(&sdk.site, &format!("build --no-link {targets}"))
}

#[test]
fn each_build_system_is_told_apart_and_its_programs_run_with_no_variable() {
    let sdk = with_files(RECIPE, PROJECTS);
    build_plain(&sdk, ".#three .#four .#five .#told").ok();
    let ran = sdk.sh(
        "rstore profile install -p $p .#one .#three .#four .#fast .#five >&2; eval \"$(rstore env -p $p)\"
         for program in fixed three four five six; do env -i $(command -v $program); done; script
         python3 -c 'import five, os, sys; assert sys.dont_write_bytecode and not any(\"PYVENV\" in name for name in os.environ); five.main()'
         if rstore info $(rstore build --no-link .#four) | grep -E 'gcc|tools|commands'; then exit 1; fi",
    );
    assert_eq!(ran.ok().stdout, "123\n4\n5\n6\nscripts\n5\n");
}

#[test]
fn phases_are_replaced_and_extended_by_name() {
    let sdk = with_files(RECIPE, PROJECTS);
    let steps = build_plain(&sdk, ".#phased").path().join("steps");
    assert_eq!(sdk.site.read(steps), "one.c\nbuilt\ninstalled\n");
}

#[test]
fn a_package_that_would_be_useless_is_refused_with_the_next_step() {
    let sdk = with_files(RECIPE, PROJECTS);
    for (target, cause) in [
        (".#idle", "nothing was installed"),
        (".#unknown", "but one.c, one.h; give `folder`"),
        (".#forgetful", "five cannot be imported; `deps`"),
    ] {
        build_plain(&sdk, target).exits(1).says(cause);
    }
}

const ON_THE_SDK: &str = r#"
load("@rocm//component.star", "rocm_component")
load("@rocm//stack.star", "OPTIONS", "stack")

defaults = OPTIONS

def packages(options):
    p = stack(options)
    p["twice"] = rocm_component(p, name = "twice", source = source("twice"))
    p["gpus"] = rocm_component(p, name = "gpus", source = source("gpus"), compiler = "hipcc", deps = [p["twice"]])
    return p
"#;

const WITH_KERNELS: &[(&str, &str)] = &[
    (
        "twice/twice.hip",
        "#include <hip/hip_runtime.h>\n#include <string>
         __global__ void kernel(float *values) { *values *= 2; }
         int twice(float *values) { if (values) kernel<<<1, 1>>>(values); throw std::stoi(\"2\"); }
         _Float16 narrow(double value) { return value; }",
    ),
    (
        "twice/Makefile",
        "libtwice.so: ; $(ROCM_PATH)/bin/hipcc -shared -fPIC twice.hip -o $@
install: ; install -D -t $(PREFIX)/lib libtwice.so",
    ),
    (
        "gpus/gpus.cpp",
        "#include <Python.h>\n#include <hip/hip_runtime.h>\nint twice(float *);
         __global__ void halve(float *values) { *values /= 2; }
         static PyModuleDef gpus = {PyModuleDef_HEAD_INIT, \"gpus\"};
         PyMODINIT_FUNC PyInit_gpus() {
           PyObject *module = PyModule_Create(&gpus);
           int version = 0;
           if (!hipRuntimeGetVersion(&version) && version == HIP_VERSION)
             try { twice(0); } catch (int thrown) { PyModule_AddIntConstant(module, \"answer\", thrown); }
           return module;
         }",
    ),
    (
        "gpus/setup.py",
        "from setuptools import Extension, setup
gpus = Extension('gpus', ['gpus.cpp'], libraries=['twice', 'amdhip64'])
setup(name='gpus', version='1', ext_modules=[gpus])",
    ),
];

#[test]
fn a_python_extension_with_kernels_imports_from_a_profile() {
    let sdk = with_files(ON_THE_SDK, WITH_KERNELS);
    build(&sdk.site, ".#gpus").ok();
    let ran = sdk.sh(
        "rstore profile install -p $p .#rocm .#gpus $options >&2
         rstore run -p $p -- python3 -c 'import gpus, shutil; shutil.copy(gpus.__file__, \"gpus.so\"); print(gpus.answer)'",
    );
    assert_eq!(ran.ok().stdout, "2\n");
    assert_eq!(sdk.code_objects("gpus.so"), ["gfx1100", "gfx90a"]);
}

/// The text of a page's code blocks in one language.
fn blocks(page: &str, language: &str) -> String {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[test]
fn the_tutorial_works_as_written_and_so_does_the_example_that_it_shares() {
    rstore_tests::tool("/usr/bin/pkg-config", "pkg-config");
    let sdk = Sdk::new();
    let examples = include_str!("../../../docs/examples/rstore.star");
    sdk.site.write("examples/rstore.star", examples);
    // With the caller's settings for downloads.
    build_plain(&sdk, "examples#xxhash").ok();
    let page = include_str!("../../../docs/first-library.md");
    let mut ran = sdk.sh(&blocks(page, "sh")).ok();
    ran.stdout = ran
        .stdout
        .lines()
        .filter(|line| !line.starts_with('/'))
        .map(|line| format!("{line}\n"))
        .collect();
    assert_eq!(ran.stdout, blocks(page, "text"));
}

#[test]
fn llvms_source_is_patched_before_any_stage_is_started() {
    let recipe = r#"
load("@rocm//stack.star", "OPTIONS", "stack")
defaults = dict(OPTIONS, gfx = "gfx90a", turns = 1)
def packages(options):
    return stack(options, changes = {"llvm": {"source": source("llvm.zip"), "patches": [source("fix.patch")] * options.turns}})
"#;
    let patch = "--- a/llvm/CMakeLists.txt\n+++ b/llvm/CMakeLists.txt\n@@ -1 +1 @@\n-old\n+new\n";
    let sdk = with_files(recipe, &[("fix.patch", patch)]);
    sdk.sh("mkdir -p top/{llvm/{test,cmake/modules},clang,lld,cmake,third-party,libunwind,compiler-rt,mlir}; echo old > top/llvm/CMakeLists.txt
            echo 'set(update_src_props ON)' > top/llvm/cmake/modules/AddLLVM.cmake; zip -qr llvm.zip top
            rstore shell .#llvm-stage1 -c 'sh -e /etc/rstore/1-unpack && grep -x new source/llvm/CMakeLists.txt && test ! -e source/mlir -a ! -e source/llvm/test'")
        .ok();
    build_plain(&sdk, ".#llvm-stage1 --set turns=2")
        .exits(1)
        .says("fix.patch: error: the patch is already applied");
}

#[test]
fn a_source_release_takes_one_project_from_amds_joint_repository() {
    let sdk = Sdk::new();
    sdk.site.write(
        "rstore.star",
        "load('@rocm//lib/release.star', 'project')\n\
         def packages(options):\n  return {'hip': project(source('all.tar'), 'hip')}",
    );
    let ran = sdk.sh(
        "mkdir -p all/projects/{hip,hipother}; touch all/projects/{hip/.ours,hipother/theirs}
         tar cf all.tar all; ls -A $(rstore build .#hip)",
    );
    assert_eq!(ran.ok().stdout, ".ours\n");
}
