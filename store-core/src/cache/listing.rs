//! An object as chunks: its distinct files, end to end in their hashed form, cut by content.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::Path;

use fastcdc::v2020::FastCDC;
use serde::{Deserialize, Serialize};

use super::record::Offer;
use crate::id::hash::Digest;
use crate::tree::manifest::File;
use crate::tree::relocate::Form;
use crate::{IoContext, Manifest, ObjectId, ObjectRecord, Result, Store, TreePath, cbor};

/// Smaller chunks compress worse, and larger ones are less often shared.
const CHUNK_SIZES: [usize; 3] = [128 << 10, 512 << 10, 2 << 20];
const MAX_CHUNK: u64 = 64 << 20;
const MAX_LISTING: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
pub(super) struct Listing {
    pub manifest: Manifest,
    pub chunks: Vec<Chunk>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Chunk {
    pub digest: Digest,
    pub size: u64,
    pub pack: Digest,
    pub offset: u64,
    pub packed_size: u64,
    pub packed_digest: Digest,
}

/// Takes no more memory than `size`, whatever the bytes claim.
pub(super) fn expand(packed: &[u8], size: u64) -> Result<Vec<u8>, String> {
    let plain = zstd::bulk::decompress(packed, size as usize).ok();
    plain
        .filter(|plain| plain.len() as u64 == size)
        .ok_or(format!(
            "it does not expand to its signed size of {size} bytes"
        ))
}

impl Listing {
    pub fn admit(size: u64) -> Result<(), String> {
        let refusal = || format!("its listing is over {} GiB", MAX_LISTING >> 30);
        (size <= MAX_LISTING).then_some(()).ok_or_else(refusal)
    }

    /// Accepts only one that is of the offered object, and can be written out safely.
    pub fn of(offer: &Offer) -> Result<Self, String> {
        Self::admit(offer.listing_size)?;
        let listing: Self = cbor::decode(&expand(&offer.listing, offer.listing_size)?)?;
        listing.manifest.validate()?;
        if ObjectRecord::of(&listing.manifest) != offer.object {
            return Err("its manifest is another object's".to_owned());
        }
        let is_too_large = |chunk: &Chunk| chunk.size.max(chunk.packed_size) > MAX_CHUNK;
        if listing.chunks.iter().any(is_too_large) {
            return Err(format!("it has a chunk of over {} MiB", MAX_CHUNK >> 20));
        }
        let is_too_far = |chunk: &Chunk| chunk.offset > u64::MAX / 2;
        let files = distinct_files(&listing.manifest).map(|(_, file)| u128::from(file.size));
        let chunks = listing.chunks.iter().map(|chunk| u128::from(chunk.size));
        if listing.chunks.iter().any(is_too_far) || files.sum::<u128>() != chunks.sum::<u128>() {
            return Err("its chunks do not fit its files".to_owned());
        }
        Ok(listing)
    }
}

pub(super) fn distinct_files(manifest: &Manifest) -> impl Iterator<Item = (&TreePath, &File)> {
    let mut seen = HashSet::new();
    manifest
        .files()
        .filter(move |(_, file)| seen.insert(&file.digest))
}

/// Reads what `next` gives, one after another.
struct Joined<R, F> {
    current: Option<R>,
    next: F,
}

impl<R: Read, F: FnMut() -> Option<io::Result<R>>> Read for Joined<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self
                .current
                .as_mut()
                .map_or(Ok(0), |current| current.read(buffer))?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            match (self.next)() {
                Some(next) => self.current = Some(next?),
                None => return Ok(0),
            }
        }
    }
}

/// Gives `each` the chunks of an object that is in the store, in order.
pub(super) fn cut(
    store: &Store,
    id: &ObjectId,
    manifest: &Manifest,
    mut each: impl FnMut(Vec<u8>) -> Result<()>,
) -> Result<()> {
    let (top, on_disk, hashed) = (store.path(id), store.form_of(id), Form::hashed());
    let mut files = distinct_files(manifest).map(|(path, file)| {
        let input = file.open(&path.under(&top), &on_disk)?;
        Ok(input.into_reader(file.size, &hashed))
    });
    let input = Joined {
        current: None,
        next: || files.next(),
    };
    cut_stream(input, &top, &mut each)
}

/// Cuts where `StreamCDC` does. That moves its whole buffer for each chunk, and this seldom.
fn cut_stream(
    mut input: impl Read,
    name: &Path,
    each: &mut dyn FnMut(Vec<u8>) -> Result<()>,
) -> Result<()> {
    let [least, usual, most] = CHUNK_SIZES;
    let (mut window, size) = (Vec::new(), 4 * most);
    loop {
        let mut more = input.by_ref().take((size - window.len()) as u64);
        more.read_to_end(&mut window).doing("read", name)?;
        let (is_last, mut done) = (window.len() < size, 0);
        let mut chunks = FastCDC::new(&window, least, usual, most);
        while (is_last || size - done >= most)
            && let Some(chunk) = chunks.next()
        {
            done += chunk.length;
            each(window[chunk.offset..done].to_vec())?;
        }
        if is_last {
            return Ok(());
        }
        window.drain(..done);
    }
}

#[test]
fn windows_do_not_move_the_cuts() {
    let [least, usual, most] = CHUNK_SIZES;
    let mut bytes = vec![0; 9 * most];
    fastrand::Rng::with_seed(1).fill(&mut bytes[most..7 * most]);
    for size in [0, 1, 4 * most, 9 * most] {
        let (input, mut found) = (&bytes[..size], Vec::new());
        let mut keep = |chunk| {
            found.push(chunk);
            Ok(())
        };
        cut_stream(input, Path::new(""), &mut keep).unwrap();
        let expected = fastcdc::v2020::StreamCDC::new(input, least, usual, most);
        assert!(expected.map(|it| it.unwrap().data).eq(found), "{size}");
    }
}
