use serde_json::json;

use crate::Sdk;

#[test]
fn a_users_program_outlives_a_patch_a_publication_and_a_collection() {
    let sdk = Sdk::alone();
    sdk.site.write(
        "fix.patch",
        "--- /dev/null\n+++ b/amd/hipcc/NEWS\n@@ -0,0 +1 @@\n+patched\n",
    );
    let ran = sdk.sh(
        r#"rstore init ${options/gfx1100/gfx908}; rstore profile install -p $p .#rocm; rstore module -p $p --dir m
           rstore run -p $p -- hipcc sine.hip -o sine
           sed -i 's|# "rocr".*|"hipcc": {"patches": [source("fix.patch")], "cmake": {"CMAKE_CXX_FLAGS_RELEASE": "-O0"}},|' rstore.star
           rstore profile install -p $p .#rocm; rstore gc --keep 1; ./sine
           rstore module retire $p/mix-llvm21.1.8-hip6.4.3-g1 --remove; rstore gc --keep 1
           ./sine; ldd sine"#,
    );
    // Its generation is gone by then, but the next one has the same runtime.
    ran.ok()
        .says("generation 2")
        .says("-hip-runtime/lib/libamdhip64.so.6");
}

#[test]
fn new_gpus_compile_nothing_and_keep_1_spares_a_running_programs_sdk() {
    let sdk = Sdk::alone();
    sdk.site.write(
        "wait.hip",
        "#include <hip/hip_runtime.h>\n#include <cstdio>\n\
         int main() { int v; (void)hipRuntimeGetVersion(&v); puts(\"up\"); fflush(stdout); getchar(); }",
    );
    let new_gpu = sdk.sh("rstore gc --keep 1 >&2; rstore build rocm --json --no-link ${options/gfx90a,gfx1100/gfx906}");
    assert_eq!(new_gpu.json()["built"], json!(["rocm-llvm", "hip", "rocm"]));
    sdk.sh("for gfx in gfx906 gfx950 gfx1200; do
           rstore profile install -p $p rocm ${options/gfx90a,gfx1100/$gfx}
           test -e wait || rstore run -p $p -- hipcc wait.hip -o wait
         done
         coproc ./wait; read -u ${COPROC[0]}
         rstore gc --keep 1 --dry-run --json > plan; rstore gc --keep 1 --json > done
         kill $!; rstore verify; rstore profile switch 1 -p $p; rstore run -p $p -- hipcc sine.hip
         rstore profile remove rocm -p $p # so that the next run finds none of the three")
        .ok();
    let [plan, done] = ["plan", "done"].map(|file| sdk.sh(&format!("cat {file}")).json());
    assert_eq!(done["retired"], json!([format!("{}/2", sdk.profile)]));
    assert_eq!(
        [&done["removed"], &done["freed"]],
        [&plan["removed"], &plan["freed"]]
    );
    // Its prefix, rocm, hip, rocm-llvm and recipes.
    assert_eq!(done["removed"].as_array().unwrap().len(), 5, "{done}");
}
