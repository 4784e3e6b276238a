use serde_json::json;

use crate::{Sdk, build};

const SITE: &str = r#"
load("@rocm//component.star", "rocm_component")
load("@rocm//stack.star", "OPTIONS", "stack")

defaults = OPTIONS

def packages(options):
    p = stack(options)
    def scale(**rest):
        return rocm_component(p, name = "scale", source = source("scale"), consumer = source("use.c"), **rest)
    return {
        "scale": scale(files = ["include/scale.h"]),
        "by-hipcc": scale(compiler = "hipcc", cmake = {"CMAKE_CXX_FLAGS_RELEASE": "--offload-compress"}),
        "one-left-out": scale(cmake = {"GPU_TARGETS": "gfx90a", "CMAKE_CXX_FLAGS_RELEASE": "--offload-compress"}),
        "undeclared": scale(kernels = False),
    }
"#;

fn with_own_library() -> Sdk {
    let sdk = Sdk::new();
    for (file, text) in [
        ("rstore.star", SITE),
        ("use.c", "#include <scale.h>\nint main(void) { return scale(0, 0) != 7; }"),
        ("scale/scale.h", "int scale(float *values, int count);"),
        (
            "scale/scale.cpp",
            "#include <hip/hip_runtime.h>
             __global__ void twice(float *values) { values[threadIdx.x] *= 2; }
             extern \"C\" int scale(float *values, int count) { if (count) twice<<<1, count>>>(values); return 7; }",
        ),
        // A second file's bundle follows padding.
        (
            "scale/half.cpp",
            "#include <hip/hip_runtime.h>\n__global__ void halve(float *values) { *values /= 2; }",
        ),
        (
            "scale/CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.21)\nproject(scale CXX)\nfind_package(hip REQUIRED)
             add_library(scale scale.cpp half.cpp)\ntarget_link_libraries(scale PRIVATE hip::device)
             install(TARGETS scale)\ninstall(FILES scale.h DESTINATION include)",
        ),
    ] {
        sdk.site.write(file, text);
    }
    sdk
}

#[test]
fn a_library_that_is_installed_alone_has_the_headers_that_its_own_include() {
    let sdk = Sdk::new();
    build(&sdk.site, "hipcub").ok();
    sdk.site.write("use.hip", "#include <hipcub/config.hpp>");
    sdk.sh(
        "rstore profile install -p $p rocm hipcub $options; eval \"$(rstore env -p $p)\"
         hipcc -M use.hip; rstore profile install -p $p rocprim $options",
    )
    .ok()
    .says("include/rocprim/");
}

#[test]
fn the_header_only_libraries_pass_their_checks_and_serve_any_gpu() {
    let sdk = Sdk::new();
    build(
        &sdk.site,
        "rocm-cmake hipblas-common rocprim hipcub rocthrust",
    )
    .ok();
    let other = sdk.sh("rstore build --no-link --json hipblas-common ${options/gfx1100/gfx1030}");
    assert!(!other.json()["built"].to_string().contains("hipblas"));
}

#[test]
fn a_sites_library_with_kernels_builds_with_either_compiler() {
    let sdk = with_own_library();
    build(&sdk.site, ".#scale .#by-hipcc").ok();
    sdk.sh(
        "rstore profile install -p $p rocm .#scale $options; eval \"$(rstore env -p $p)\"
         gcc use.c -I$ROCM_PATH/include -L$ROCM_PATH/lib -Wl,-rpath,$ROCM_PATH/lib -lscale; ./a.out
         cp -L $ROCM_PATH/lib/libscale.so .",
    )
    .ok();
    let one_per_target_and_file = ["gfx1100", "gfx1100", "gfx90a", "gfx90a"];
    assert_eq!(sdk.code_objects("libscale.so"), one_per_target_and_file);
}

#[test]
fn the_code_object_check_fails_unless_the_targets_are_exact() {
    let sdk = with_own_library();
    build(&sdk.site, ".#one-left-out")
        .exits(1)
        .says("holds code for ['gfx90a'], not for ['gfx1100', 'gfx90a']");
    build(&sdk.site, ".#undeclared").exits(1).says("not for []");
}

#[test]
fn explain_foretells_that_a_patch_to_rocr_spares_llvm() {
    let sdk = Sdk::new();
    sdk.site.write("my-fix.patch", "");
    let edit = "rstore init $options >&2; sed -i 's|# \"rocr\"|\"rocr\"|' rstore.star";
    sdk.sh(&format!("{edit}; rstore explain .#rocm"))
        .ok()
        .says("the input my-fix.patch is new");
    let mut built = sdk.sh("rstore build .#rocm --dry-run --json").json()["built"].take();
    built
        .as_array_mut()
        .unwrap()
        .sort_by_key(ToString::to_string);
    let above = [
        "hip",
        "hip-any-gfx",
        "hip-runtime",
        "openmp",
        "rocm",
        "rocm-any-gfx",
        "rocm-llvm",
        "rocm-llvm-any-gfx",
        "rocminfo",
        "rocr",
    ];
    assert_eq!(built, json!(above));
}
