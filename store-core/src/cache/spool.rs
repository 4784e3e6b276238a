//! Gathering an object's chunks on disk, from a cache or from objects that are already here.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use rayon::prelude::*;

use super::Cache;
use super::listing::{Chunk, expand};
use super::record::pack_file;
use crate::id::hash::Digest;
use crate::tree::content::{self, Content};
use crate::{IoContext, ObjectId, Result, Store, disk};

/// Reading this much that is not wanted costs less than another request.
const GAP: u64 = 1 << 20;
const MAX_REQUEST: u64 = 64 << 20;
/// How many objects of the same name are searched for chunks.
const RELATIVES: usize = 2;

#[derive(Default)]
pub(super) struct Spool {
    /// Each chunk's file and offset, and how it is packed there, if it is.
    places: HashMap<Digest, (PathBuf, u64, Option<Chunk>)>,
    /// The files that it made, and not those of a cache that it reads in place.
    own: BTreeSet<PathBuf>,
}

impl Spool {
    /// Takes from `wanted` what other builds of the same name hold.
    pub fn borrow(
        &mut self,
        store: &Store,
        id: &ObjectId,
        wanted: &mut HashMap<Digest, Chunk>,
    ) -> Result<()> {
        let relatives = store
            .objects()?
            .into_iter()
            .filter(|other| other.name == id.name);
        for relative in relatives.take(RELATIVES) {
            if wanted.is_empty() || !store.roots().hold(&relative)? {
                continue;
            }
            let path = store.roots().temporary_in(&store.layout.downloads())?;
            let (mut file, mut offset) = (None, 0);
            self.own.insert(path.clone());
            // A damaged relative only lends less.
            let _ = store.manifest(&relative).and_then(|manifest| {
                super::listing::cut(store, &relative, &manifest, |plain| {
                    let digest: Digest = blake3::hash(&plain).into();
                    if wanted
                        .get(&digest)
                        .is_some_and(|chunk| chunk.size == plain.len() as u64)
                    {
                        let output = file
                            .take()
                            .map_or_else(|| store.open_to_append(&path), Ok)?;
                        file.insert(output)
                            .write_all(&plain)
                            .doing("write", &path)?;
                        self.places.insert(digest, (path.clone(), offset, None));
                        offset += plain.len() as u64;
                        wanted.remove(&digest);
                    }
                    Ok(())
                })
            });
        }
        Ok(())
    }

    /// Downloads chunks and checks their hashes. What an earlier try left is used.
    pub fn download(
        &mut self,
        cache: &Cache,
        store: &Store,
        wanted: HashMap<Digest, Chunk>,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<()> {
        let in_order: BTreeMap<_, Chunk> = wanted
            .into_values()
            .map(|chunk| ((chunk.pack.0, chunk.offset, chunk.digest.0), chunk))
            .collect();
        let mut runs: Vec<Vec<Chunk>> = Vec::new();
        for chunk in in_order.into_values() {
            let is_near = |run: &[Chunk]| {
                run[0].pack == chunk.pack
                    && chunk.offset <= end_of(run) + GAP
                    && chunk.offset - run[0].offset < MAX_REQUEST
            };
            match runs.last_mut() {
                Some(run) if is_near(run) => run.push(chunk),
                _ => runs.push(vec![chunk]),
            }
        }
        // Each run's file, and the offset in its pack at which that file starts.
        let fetch = |run: &Vec<Chunk>| -> Result<(PathBuf, Option<u64>)> {
            let (pack, start, end) = (pack_file(run[0].pack), run[0].offset, end_of(run));
            let holds_run = |bytes: &dyn Content, start: u64| {
                let is_sound =
                    |chunk: &Chunk| read_packed(bytes, chunk.offset - start, chunk).is_ok();
                run.iter().all(is_sound)
            };
            let is_in = |path: &Path, start: u64| {
                File::open(path).is_ok_and(|file| holds_run(&file, start))
            };
            let done = || progress(run.iter().map(|chunk| chunk.packed_size).sum());
            if let Some(path) = cache.transport.path(&pack).filter(|path| is_in(path, 0)) {
                cache.received.fetch_add(end - start, Ordering::Relaxed);
                done();
                return Ok((path, None));
            }
            let path = store.roots().temporary_in(&store.layout.downloads())?;
            let kept = path.with_file_name(format!("{}-{start}-{end}", pack.replace('/', "-")));
            if !is_in(&kept, start) {
                let bytes = cache
                    .get(&pack, start..end)?
                    .ok_or_else(|| cache.refuse(&pack, "it is missing"))?;
                if !holds_run(&bytes.as_slice(), start) {
                    let is_short = (bytes.len() as u64) < end - start;
                    return Err(cache.refuse(
                        &pack,
                        if is_short {
                            "it is cut short"
                        } else {
                            "a chunk does not have its signed hash"
                        },
                    ));
                }
                store
                    .open_to_append(&path)?
                    .write_all(&bytes)
                    .doing("write", &path)?;
                fs::rename(&path, &kept).doing("write", &kept)?;
            }
            done();
            Ok((kept, Some(start)))
        };
        let files: Vec<(PathBuf, Option<u64>)> =
            runs.par_iter().map(fetch).collect::<Result<_>>()?;
        for (run, (file, start)) in runs.iter().zip(files) {
            for chunk in run {
                let offset = chunk.offset - start.unwrap_or(0);
                self.places
                    .insert(chunk.digest, (file.clone(), offset, Some(*chunk)));
            }
            self.own.extend(start.map(|_| file));
        }
        Ok(())
    }

    pub fn read(&self, chunk: &Chunk) -> io::Result<Vec<u8>> {
        let (path, offset, packed) = self
            .places
            .get(&chunk.digest)
            .ok_or(io::ErrorKind::NotFound)?;
        let file = File::open(path)?;
        match packed {
            Some(packed) => expand(&read_packed(&file, *offset, packed)?, chunk.size)
                .map_err(|why| io::Error::other(format!("a chunk is refused: {why}"))),
            None => file.piece(*offset, chunk.size),
        }
    }

    pub fn clear(self) -> Result<()> {
        self.own.iter().try_for_each(|path| disk::remove_tree(path))
    }
}

/// Checked at each read, since a cache that is read in place can change meanwhile.
fn read_packed(pack: &dyn Content, offset: u64, chunk: &Chunk) -> io::Result<Vec<u8>> {
    let packed = pack.piece(offset, chunk.packed_size)?;
    content::require(chunk.packed_digest == blake3::hash(&packed).into())?;
    Ok(packed)
}

fn end_of(run: &[Chunk]) -> u64 {
    run.iter()
        .map(|chunk| chunk.offset + chunk.packed_size)
        .max()
        .unwrap_or(0)
}
