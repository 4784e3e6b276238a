//! A fuzzer's way past the signature, to the parsers behind it.

use super::listing::{Listing, expand};
use super::record::{Offer, Record};
use super::signed::Signed;
use crate::{ObjectRecord, cbor};

/// Reads the bytes as each thing that a cache holds.
pub fn read(bytes: &[u8]) {
    for entry in cbor::decode::<Vec<Signed>>(bytes).unwrap_or_default() {
        if let Ok(Record::Object(offer)) = cbor::decode(&entry.record) {
            let _ = Listing::of(&offer);
        }
    }
    if let Ok(listing) = cbor::decode::<Listing>(bytes)
        && listing.manifest.validate().is_ok()
    {
        let _ = Listing::of(&Offer {
            object: ObjectRecord::of(&listing.manifest),
            realisations: Vec::new(),
            listing: zstd::bulk::compress(bytes, 1).expect("anything compresses"),
            listing_size: bytes.len() as u64,
        });
    }
    // A pack's chunk, which the first two bytes give a size.
    if let Some((size, packed)) = bytes.split_first_chunk() {
        let size = u16::from_le_bytes(*size);
        assert!(expand(packed, size.into()).map_or(true, |plain| plain.len() == usize::from(size)));
    }
}
