//! The same bytes from a second build.

use rstore_tests::Site;

use crate::{Sdk, build};

#[test]
#[ignore = "compiles four components again"]
fn the_runtime_rebuilds_bit_for_bit() {
    let ran = build(
        &Sdk::new().site,
        "device-libs comgr rocr hip-runtime --check",
    );
    ran.ok().says("hip-runtime is reproducible");
}

#[test]
#[ignore = "builds the SDK again, from nothing"]
fn a_store_at_a_longer_path_gives_the_same_names() {
    let sdk = Sdk::new();
    let mut other = Site::default();
    other.store = other.path("l".repeat(sdk.site.store.as_os_str().len().min(40)));
    let name = |site| build(site, "rocm").path().file_name().unwrap().to_owned();
    assert_eq!(name(&other), name(&sdk.site));
}
