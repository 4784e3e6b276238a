//! Manifests, and a cache's records, listings and packs.
#![no_main]

use rstore_core::{Manifest, cache};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(manifest) = Manifest::decode(bytes) {
        assert_eq!(manifest.encode(), bytes);
    }
    cache::fuzz::read(bytes);
});
