//! A library as NAME-host, one NAME-TARGET for each GPU, and a link step.

use rstore_tests::{Cluster, Ran};
use serde_json::Value;

use crate::{Sdk, build};

const RECIPE: &str = r#"
load("@rocm//component.star", "rocm_component")
load("@rocm//stack.star", "OPTIONS", "stack")

defaults = dict(OPTIONS, name = "tiny", split = "", flags = "", then = "true", header = "plain")

def packages(options):
    p = stack(options)
    def tiny(folder, **rest):
        split = {"": None, "insist": True, "never": False}[options.split]
        return rocm_component(p, name = options.name, source = source(folder), split = split, checks = {"consumer": None}, **rest)
    below = rocm_component(p, name = "below", source = source("below"), cmake = {"HEADER": options.header}, checks = {"consumer": None})
    middle = rocm_component(p, name = "middle", source = source("middle"), kernels = False, split = False, brings = [below], checks = {"code-objects": None, "consumer": None})
    return {
        "on-top": tiny("wrapper", build = "cmake", deps = [middle], kernels = False),
        "cmake": tiny("cmake", build = "cmake"),
        "above": tiny("above", build = "cmake", deps = [below], env = {"CPATH": f"{below}/include"}),
        "wrapper": tiny("wrapper", build = "cmake", deps = [below], kernels = False, phases = {"after_install": options.then}),
        "make": tiny("make", build = "make", env = {"FLAGS": options.flags}, phases = {"after_install": options.then}),
    }
"#;

const FILES: &[(&str, &str)] = &[
    (
        "cmake/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(tiny C CXX)\nfind_package(hip REQUIRED)
         add_executable(write write.c)\nadd_custom_command(OUTPUT factor.h COMMAND write > factor.h)
         add_library(tiny scale.cpp plain.cpp factor.h)\ntarget_link_libraries(tiny PRIVATE hip::device)
         target_include_directories(tiny PRIVATE ${CMAKE_BINARY_DIR})\ninstall(TARGETS tiny)",
    ),
    (
        "cmake/write.c",
        "#include <stdio.h>\nint main(void) { puts(\"#define FACTOR 3\"); }",
    ),
    (
        "cmake/scale.cpp",
        "#include <hip/hip_runtime.h>\n#include <factor.h>\nstatic __device__ float shift = 1;
         __global__ void kernel(float *values) { assert(values); values[threadIdx.x] *= FACTOR + shift++; }
         void scale(float *values) { kernel<<<1, 1>>>(values); }",
    ),
    ("cmake/plain.cpp", "int plain() { return 7; }"),
    (
        "below/CMakeLists.txt",
        r##"cmake_minimum_required(VERSION 3.21)
         project(below CXX)
         find_package(hip REQUIRED)
         add_library(below below.cpp)
         target_link_libraries(below PRIVATE hip::device)
         set(plain 5)
         list(LENGTH GPU_TARGETS counts)
         file(WRITE below.h "#define N ${${HEADER}}\nvoid below();\nstatic const char *where = __FILE__;\n")
         install(TARGETS below)
         install(FILES below.h TYPE INCLUDE)"##,
    ),
    (
        "below/below.cpp",
        "#include <hip/hip_runtime.h>\n__global__ void nothing() {}\nvoid below() { nothing<<<1, 1>>>(); }",
    ),
    (
        "above/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(tiny CXX)\nfind_package(hip REQUIRED)\nadd_library(tiny above.cpp)
         target_link_libraries(tiny PRIVATE below hip::device -Wl,--no-undefined)\ninstall(TARGETS tiny)",
    ),
    (
        "above/above.cpp",
        "#include <hip/hip_runtime.h>\n#include <below.h>\n__global__ void kernel(char *to) { *to = __FILE__[0] + N; }
         const char *above() { below(); kernel<<<1, 1>>>(nullptr); return where; }",
    ),
    (
        "wrapper/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(tiny CXX)\nadd_library(tiny wrapper.cpp)
         target_link_libraries(tiny PRIVATE below)\ninstall(TARGETS tiny)",
    ),
    (
        "wrapper/wrapper.cpp",
        "#include <below.h>\nvoid wrapper() { below(); }",
    ),
    ("middle/Makefile", "all:\ninstall: ; touch $(PREFIX)/file"),
    (
        "make/k.hip",
        "#if __has_include(\"gfx1100.h\")\n#define SEEN 1\n#else\n#define SEEN 0\n#endif
         __attribute__((device)) int k = SEEN;\nint seen() { return SEEN; }",
    ),
    (
        "make/Makefile",
        "libtiny.so: ; $(ROCM_PATH)/bin/hipcc -shared -fPIC k.hip -o $@ $(FLAGS)
install: ; install -D -t $(PREFIX)/lib libtiny.so",
    ),
];

/// With sources that no earlier run has built.
fn with_projects() -> Sdk {
    let sdk = Sdk::new();
    sdk.site.write("rstore.star", RECIPE);
    for (file, text) in FILES {
        sdk.site.write(file, text);
    }
    for file in ["cmake/run", "make/run", "above/run", "wrapper/run"] {
        sdk.site.write(file, &sdk.profile);
    }
    sdk
}

fn steps(report: &Value, list: &str) -> Vec<String> {
    let names: Vec<String> = serde_json::from_value(report[list].clone()).unwrap();
    let mut own = Vec::from_iter(names.into_iter().filter(|name| name.starts_with("tiny")));
    own.sort();
    own
}

/// Builds a target as it is given and then whole, and compares their GPU code and their symbols.
fn same_as_whole(sdk: &Sdk, target: &str) -> Ran {
    sdk.sh(&format!(
        "look() {{
           $rocm/bin/llvm-objcopy -O binary -j .hip_fatbin $2/lib/libtiny.so $1; test -s $1
           $rocm/bin/llvm-nm -Dj $2/lib/libtiny.so > $1.symbols
         }}
         cd $(mktemp -d -p .); set -- ..#{target} $options
         look split $(rstore build --no-link \"$@\"); look whole $(rstore build --no-link \"$@\" --set split=never)
         cmp split whole; cmp split.symbols whole.symbols; rstore log \"$@\""
    ))
    .ok()
}

#[test]
fn a_target_is_compiled_once_and_gives_the_bytes_of_a_whole_build() {
    let sdk = with_projects();
    let with = |gfx: &str, more: &str| {
        sdk.sh(&format!(
            "rstore build .#cmake --no-link --json --set split=insist ${{options/gfx90a,gfx1100/{gfx}}} {more}"
        ))
        .json()
    };
    let all = ["tiny", "tiny-gfx1100", "tiny-gfx90a", "tiny-host"];
    assert_eq!(steps(&with("gfx90a,gfx1100", ""), "built"), all);
    same_as_whole(&sdk, "cmake --set split=insist").never_says("note: this step");
    assert_eq!(steps(&with("gfx90a", ""), "built"), ["tiny"]);
    let added = with("gfx90a,gfx1030", "");
    assert_eq!(steps(&added, "built"), ["tiny", "tiny-gfx1030"]);

    sdk.sh("rstore key generate k; from='--from cache --trust k.public'
         for set in \"$options\" \"${options/gfx1100/gfx1030}\"; do
           tiny=$(rstore push .#cmake --set split=insist $set --to cache --key k.secret)
         done
         rstore pull $tiny --store node $from; ls node/store > pulled")
        .ok();
    sdk.sh("cat pulled").says("-tiny\n").never_says("-tiny-");
    // Three files have host code, and one has kernels.
    let kept = sdk.sh("for part in host gfx1030; do
           ls $RSTORE_ROOT/store/$(cat cache/latest/tiny-$part)/objects | wc -l
         done");
    assert_eq!(kept.ok().stdout, "3\n1\n");
    let from = "--store second --from cache --trust k.public --dry-run";
    let mixed = with("gfx1030,gfx1100", from);
    assert_eq!(steps(&mixed, "built"), ["tiny"]);
    let fetched = ["tiny-gfx1030", "tiny-gfx1100", "tiny-host"];
    assert_eq!(steps(&mixed, "fetched"), fetched);
}

#[test]
fn a_new_target_does_not_compile_a_library_again_for_its_dependencys_sake() {
    let sdk = with_projects();
    let with = |target: &str, gfx: &str| {
        sdk.sh(&format!(
            "rstore build .#{target} --json --set split=insist ${{options/gfx90a,gfx1100/{gfx}}}"
        ))
    };
    let built = |target, gfx| steps(&with(target, gfx).json(), "built");
    assert_eq!(built("wrapper", "gfx90a"), ["tiny", "tiny-host"]);
    assert_eq!(built("wrapper", "gfx90a,gfx1100"), ["tiny"]);
    with("on-top", "gfx90a").ok();
    assert_eq!(built("on-top", "gfx90a,gfx1100"), ["tiny"]);
    with("above", "gfx90a").ok();
    assert_eq!(built("above", "gfx90a,gfx1100"), ["tiny", "tiny-gfx1100"]);
    sdk.sh("ldd result/lib/libtiny.so; strings result/lib/libtiny.so")
        .ok()
        .says("-below/lib/libbelow.so")
        .says("/build/.split/deps/0/include/below.h")
        .never_says("-interface");
    same_as_whole(&sdk, "above --set split=insist");

    // Only the last step has a dependency that can be called.
    let program = "#include <below.h>\nint main() { below(); }";
    sdk.site.write("wrapper/call.cpp", program);
    let calls = ".#wrapper --set 'then=c++ call.cpp -lbelow; ./a.out' $options";
    sdk.sh(&format!("rstore build {calls}; rstore log {calls}"))
        .ok()
        .says("it was built whole");

    // A header that follows the gfx set is no longer the same interface.
    with("above --set header=counts", "gfx90a").ok();
    let again = built("above --set header=counts", "gfx90a,gfx1100");
    assert_eq!(again, ["tiny", "tiny-gfx1100", "tiny-gfx90a", "tiny-host"]);
}

#[test]
fn a_makefile_that_compiles_and_links_at_once_is_split_too() {
    let make = "make --set split=insist --set flags=--offload-compress";
    same_as_whole(&with_projects(), make);
}

#[test]
fn what_depends_on_the_targets_fails_the_check_and_is_otherwise_built_right() {
    let sdk = with_projects();
    let header = "--set 'flags=$(shell touch $(HCC_AMDGPU_TARGET:gfx1100%=gfx1100).h)'";
    for (change, cause) in [
        (header, "the host code of k.hip is not as in the parts"),
        (
            // The project has an `out` of its own, and a header that it names by its whole path.
            "--set 'flags=$(eval out := obj)$(shell echo // $(HCC_AMDGPU_TARGET) > a.h) -include /build/source/a.h'",
            "the host code of k.hip is not as in the parts",
        ),
        (
            "--set 'flags=-DTARGETS=$(HCC_AMDGPU_TARGET)'",
            "the gfx90a code of k.hip is not as in the parts",
        ),
        (
            "--set 'then=touch $out/for-$HCC_AMDGPU_TARGET'",
            "for-gfx1100,gfx90a is installed only for some targets",
        ),
    ] {
        sdk.sh(&format!(
            "rstore build .#make --no-link $options --set split=insist {change}"
        ))
        .exits(1)
        .says(cause)
        .says("depend on the set of targets");
    }
    same_as_whole(&sdk, &format!("make {header}")).says("the host code of k.hip");
}

#[test]
fn a_project_that_cannot_be_split_is_built_whole_unless_the_recipe_insists() {
    let sdk = with_projects();
    let rdc = ".#make --set flags=-fgpu-rdc";
    build(&sdk.site, &format!("{rdc} --set split=insist"))
        .exits(1)
        .says("k.hip is compiled for a GPU in a way that cannot be split");
    build(&sdk.site, rdc).ok();
    build(&sdk.site, ".#make --set flags=-v --set split=insist")
        .exits(1)
        .says("cannot be split");
    let picky = "make --set 'then=echo $HCC_AMDGPU_TARGET | grep gfx90a'";
    same_as_whole(&sdk, picky).says("it was built whole");
}

#[test]
fn the_targets_are_slurm_jobs_that_wait_only_for_the_host() {
    let sdk = with_projects();
    let cluster = Cluster::start(&sdk.site, 2);
    // A name with no time on record, since a part that is known to be small shares a job.
    let name = &sdk.profile;
    let target = format!(".#make --no-link --set name={name} {}", *crate::OPTIONS);
    let held = cluster.sh(&format!(
        "rstore build {target} --slurm --detach --sbatch --hold >&2
         squeue -h -o '%i %j %E' | sed 's/(unfulfilled)//g'"
    ));
    let held = held.ok().stdout;
    let job = |part: &str| {
        let line = held
            .lines()
            .find(|it| it.contains(&format!("{name}-{part} ")));
        Vec::from_iter(line.expect(&held).split(' '))
    };
    let after_host = format!("afterok:{}", job("host")[0]);
    assert_eq!([job("gfx90a")[2], job("gfx1100")[2]], [&after_host; 2]);
    cluster.sh(&format!(
        "scontrol release $(squeue -h -o %i); rstore status --wait; rstore build {target} --dry-run --json > plan"
    )).ok();
    assert_eq!(sdk.sh("cat plan").json()["built"], serde_json::json!([]));
}
