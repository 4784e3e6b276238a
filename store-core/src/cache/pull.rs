//! Taking closures from a cache. Nothing is published until all of it has been checked.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::Cache;
use super::listing::{Chunk, Listing, distinct_files};
use super::record::{Offer, object_file};
use super::spool::Spool;
use crate::id::hash::Digest;
use crate::object::index;
use crate::object::verify;
use crate::tree::content::Content;
use crate::tree::manifest::File;
use crate::tree::relocate::Form;
use crate::{ObjectId, ObjectRecord, Realisation, Result, Store};

/// An object on its way in.
struct Incoming {
    record: ObjectRecord,
    realisations: Vec<Realisation>,
    listing: Listing,
    /// Where each chunk ends in the object's stream.
    ends: Vec<u64>,
    /// Where each file starts there. Sorted, which takes less memory than a map.
    starts: Vec<(Digest, u64)>,
}

impl Cache {
    /// Puts the objects and their closures into the store, in place of any of `damaged`.
    /// `progress` is told the bytes so far and in all. Returns the objects that were new.
    pub fn pull(
        &self,
        store: &Store,
        tops: &[ObjectId],
        damaged: &BTreeSet<ObjectId>,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<Vec<ObjectId>> {
        // Pulls share the files that they gather, and each removes them at its end.
        let _alone = store.locks().lock("pull", || ())?;
        let incoming = self.survey_closure(store, tops, damaged)?;
        let (mut spool, mut wanted) = (Spool::default(), HashMap::new());
        for (id, object) in &incoming {
            let mut own = object.lacking(store)?;
            spool.borrow(store, id, &mut own)?;
            wanted.extend(own);
        }
        let (done, total) = (
            AtomicU64::new(0),
            wanted.values().map(|chunk: &Chunk| chunk.packed_size).sum(),
        );
        spool.download(self, store, wanted, &|bytes| {
            progress(done.fetch_add(bytes, Ordering::Relaxed) + bytes, total)
        })?;

        let mut waiting: Vec<&ObjectId> = incoming.keys().collect();
        let mut added = Vec::new();
        // A hash covers its references, so there is no cycle and each round takes some.
        while !waiting.is_empty() {
            let is_ready = |id: &&ObjectId| {
                incoming[id]
                    .record
                    .references
                    .iter()
                    .all(|below| !waiting.contains(&below))
            };
            let (ready, later): (Vec<&ObjectId>, _) = waiting.iter().copied().partition(is_ready);
            ready
                .par_iter()
                .try_for_each(|id| incoming[id].publish(store, &spool))?;
            added.extend(ready.into_iter().cloned());
            waiting = later;
        }
        spool.clear()?;
        Ok(added)
    }

    fn survey_closure(
        &self,
        store: &Store,
        tops: &[ObjectId],
        damaged: &BTreeSet<ObjectId>,
    ) -> Result<BTreeMap<ObjectId, Incoming>> {
        let mut incoming = BTreeMap::new();
        let mut level: BTreeSet<ObjectId> = tops.iter().cloned().collect();
        while !level.is_empty() {
            let look_up = |id: ObjectId| {
                if store.roots().hold(&id)? && !damaged.contains(&id) {
                    return Ok(None);
                }
                let file = object_file(&id);
                let offer = self
                    .offer(&id, &self.trusted)?
                    .ok_or_else(|| self.refuse(&file, "it is not in the cache"))?;
                let listing = Listing::of(&offer).map_err(|why| self.refuse(&file, why))?;
                Ok(Some((id, Incoming::new(*offer, listing))))
            };
            let found: Vec<(ObjectId, Incoming)> = level
                .into_par_iter()
                .map(look_up)
                .filter_map(Result::transpose)
                .collect::<Result<_>>()?;
            level = found
                .iter()
                .flat_map(|(_, object)| object.record.references.clone())
                .collect();
            incoming.extend(found);
            level.retain(|id| !incoming.contains_key(id));
        }
        Ok(incoming)
    }
}

impl Incoming {
    fn new(offer: Offer, listing: Listing) -> Self {
        let mut end = 0;
        let ends = listing.chunks.iter().map(|chunk| {
            end += chunk.size;
            end
        });
        let ends = ends.collect();
        let mut end = 0;
        let starts = distinct_files(&listing.manifest).map(|(_, file)| {
            end += file.size;
            (file.digest, end - file.size)
        });
        let mut starts: Vec<(Digest, u64)> = starts.collect();
        starts.par_sort_unstable_by_key(|(digest, _)| digest.0);
        Self {
            record: offer.object,
            realisations: offer.realisations,
            listing,
            ends,
            starts,
        }
    }

    fn start_of(&self, file: &File) -> u64 {
        let at = self
            .starts
            .partition_point(|(digest, _)| digest.0 < file.digest.0);
        self.starts[at].1
    }

    /// The number of the chunk that holds this byte of the stream.
    fn chunk_at(&self, offset: u64) -> usize {
        self.ends.partition_point(|end| *end <= offset)
    }

    fn chunks_of(&self, file: &File) -> &[Chunk] {
        let start = self.start_of(file);
        let numbers =
            |length: u64| self.chunk_at(start)..=self.chunk_at(start.saturating_add(length));
        let chunks = file.size.checked_sub(1).map(numbers);
        chunks
            .and_then(|numbers| self.listing.chunks.get(numbers))
            .unwrap_or_default()
    }

    /// The chunks of the files of which the store has no sound copy.
    fn lacking(&self, store: &Store) -> Result<HashMap<Digest, Chunk>> {
        let own = self.record.id.hash;
        let on_disk = Form::on_disk(&store.layout.objects(), own);
        // Its object is held, or a collection could take the copy that is counted on.
        let is_held = |copy: &Path| {
            let object = store.object_named_in(copy);
            object.is_some_and(|id| store.roots().hold(&id).unwrap_or(false))
        };
        let mut chunks = HashMap::new();
        for files in self
            .listing
            .manifest
            .by_sharing_key(own)
            .chunks(index::BATCH)
        {
            let copies = store
                .index()
                .find_files(files.iter().map(|file| file.key))?;
            let lacking = files.par_iter().zip(copies).filter(|(keyed, copies)| {
                let is_sound =
                    |copy: &Path| verify::check_file(copy, keyed.file, &on_disk).is_none();
                !copies.iter().any(|copy| is_held(copy) && is_sound(copy))
            });
            let wanted = lacking.flat_map_iter(|(keyed, _)| self.chunks_of(keyed.file));
            let wanted: Vec<&Chunk> = wanted.collect();
            chunks.extend(wanted.into_iter().map(|chunk| (chunk.digest, *chunk)));
        }
        Ok(chunks)
    }

    fn publish(&self, store: &Store, spool: &Spool) -> Result<()> {
        // First, since a pull that finds the object there does nothing more for it.
        for made in &self.realisations {
            store.records().record_realisation(&self.record.id, made)?;
        }
        let threads = 0..=rayon::current_num_threads();
        let last: Vec<LastChunk> = threads.map(|_| Mutex::default()).collect();
        let published = store
            .publisher()
            .publish(&self.listing.manifest, &|_, file| {
                Ok(Box::new(Streamed {
                    object: self,
                    spool,
                    last: &last,
                    start: self.start_of(file),
                }))
            });
        published.map(drop)
    }
}

/// Small files come many to a chunk, so each thread keeps the number and bytes of its last.
type LastChunk = Mutex<Option<(usize, Vec<u8>)>>;

/// One file in an object's stream.
struct Streamed<'a> {
    object: &'a Incoming,
    spool: &'a Spool,
    last: &'a [LastChunk],
    start: u64,
}

impl Content for Streamed<'_> {
    fn fill(&self, start: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        let thread = rayon::current_thread_index().map_or(0, |index| index + 1);
        let mut last = self.last[thread].lock().expect("no holder panics");
        let mut at = self.start + start;
        while !buffer.is_empty() {
            let number = self.object.chunk_at(at);
            let chunk = self.object.listing.chunks.get(number);
            let chunk = chunk.ok_or(io::ErrorKind::UnexpectedEof)?;
            let bytes = match last.take() {
                Some((known, bytes)) if known == number => bytes,
                _ => self.spool.read(chunk)?,
            };
            let skip = at - (self.object.ends[number] - chunk.size);
            at += buffer.write(&bytes[skip as usize..])? as u64;
            *last = Some((number, bytes));
        }
        Ok(())
    }
}
