//! What the conda installer makes of the locks below the LLVM stages.

use crate::{Sdk, downloading};

const RECIPE: &str = r#"
load("@rocm//bootstrap/v1/toolchain.star", "cxx_runtime", "gcc", "tools")

def packages(options):
    return {"gcc": gcc, "runtime": cxx_runtime, "tools": tools}
"#;

/// The stages' keys hold these names, so a new one costs every user hours of compiling.
#[test]
fn the_bootstraps_content_is_pinned() {
    let sdk = Sdk::new();
    sdk.site.write("rstore.star", RECIPE);
    let all = ".#gcc .#runtime .#tools";
    downloading(&sdk.site, &format!("fetch {all} --to mirror")).ok();
    // In a store with no records, so that this rstore does the installing.
    let names = sdk.sh(&format!(
        "rstore build --store new --offline --mirror mirror --no-link {all} | xargs -n 1 basename"
    ));
    assert_eq!(
        Vec::from_iter(names.ok().stdout.lines()),
        [
            "l0ko3o2bs6ih27mmspap508bi1stikoh-bootstrap-gcc",
            "m7ah6gnldi05bqlaj9v3hgps7hqn3d5v-cxx-runtime",
            "emtmdeiaosiks79tlqi98bp9qjmcal40-bootstrap-tools",
        ]
    );
}
