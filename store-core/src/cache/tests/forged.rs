//! What only a trusted signer could get wrong, which takes the private types to forge.

use super::Site;
use crate::cache::listing::Listing;
use crate::cache::record::Record;
use crate::{cbor, disk};

/// The error from pulling an object whose listing was changed and signed again.
fn pull_forged(forge: impl FnOnce(Listing) -> Vec<u8>) -> String {
    let site = Site::new();
    let (from, to, cache) = (site.store("from"), site.store("to"), site.cache());
    let id = site.add(&from, [0; 1000]);
    site.push(&from, &id, 0).unwrap();

    let mut offer = cache.offer(&id, &cache.trusted).unwrap().unwrap();
    let forged = forge(Listing::of(&offer).unwrap());
    offer.listing = zstd::bulk::compress(&forged, 1).unwrap();
    offer.listing_size = forged.len() as u64;
    cache
        .write_record(&Record::Object(offer), &site.keys[0])
        .unwrap();
    let error = site.pull(&to, &id).unwrap_err();
    assert!(disk::names_in(&to.layout().objects()).unwrap().is_empty());
    error.to_string()
}

#[test]
fn a_chunk_may_not_expand_past_its_signed_size() {
    let error = pull_forged(|mut listing| {
        listing.chunks[0].size = 500;
        listing.chunks.push(listing.chunks[0]);
        cbor::encode(&listing)
    });
    assert!(error.contains("signed size of 500 bytes"), "{error}");
}

#[test]
fn a_manifest_may_not_name_a_parent_folder() {
    let error = pull_forged(|listing| {
        let mut bytes = cbor::encode(&listing);
        let at = memchr::memmem::find(&bytes, b"\x42xx").unwrap();
        bytes[at + 1..at + 3].copy_from_slice(b"..");
        bytes
    });
    assert!(error.contains("\"..\" is not a valid path"), "{error}");
}

#[test]
fn chunks_must_add_up_to_the_files() {
    let error = pull_forged(|mut listing| {
        listing.chunks.clear();
        cbor::encode(&listing)
    });
    assert!(error.contains("do not fit"), "{error}");
}

#[test]
fn the_limit_on_a_chunk_is_named() {
    let error = pull_forged(|mut listing| {
        listing.chunks[0].packed_size = 65 << 20;
        cbor::encode(&listing)
    });
    assert!(error.contains("over 64 MiB"), "{error}");
}
