//! What people type: gfx lists, hashes, names, sizes and durations.
#![no_main]

use std::fmt::Debug;
use std::str::FromStr;

use rstore_core::ObjectId;
use rstore_derivations::{GfxSet, Sha256};

fn reads_its_own_spelling<T: FromStr + ToString + PartialEq + Debug>(text: &str) {
    if let Ok(value) = text.parse::<T>() {
        assert_eq!(value.to_string().parse().ok(), Some(value));
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    reads_its_own_spelling::<GfxSet>(text);
    reads_its_own_spelling::<Sha256>(text);
    reads_its_own_spelling::<ObjectId>(text);
    let _ = text.parse::<bytesize::ByteSize>();
    let _ = humantime::parse_duration(text);
});
