//! Sending an object's chunks in packs. Cutting, compressing and sending run side by side.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use rayon::prelude::*;
use zstd::zstd_safe::{CCtx, compress_bound, get_error_name};

use super::Cache;
use super::listing::Chunk;
use super::record::pack_file;
use crate::id::hash::Digest;
use crate::{IoContext, Manifest, ObjectId, Result, Store};

/// A pack is closed at this size, so that a dropped connection costs little.
const PACK_SIZE: usize = 16 << 20;
/// Chunks that are compressed at a time, on all cores.
const BATCH: usize = 32;
/// On toolchains, level 2 saves 5% more and takes 16% longer; level 3, 8% and 60%.
pub(super) const LEVEL: i32 = 1;

type Plain = (Digest, Vec<u8>);
/// Its pack and offset are not known yet.
type Packed = (Chunk, Vec<u8>);

impl Cache {
    /// All the chunks of an object in order, once those that are not `known` have been sent.
    pub(super) fn send_chunks(
        &self,
        store: &Store,
        id: &ObjectId,
        manifest: &Manifest,
        known: Vec<Chunk>,
    ) -> Result<Vec<Chunk>> {
        let mut seen: HashSet<Digest> = known.iter().map(|chunk| chunk.digest).collect();
        let (mut order, mut compressed) = (Vec::new(), Ok(()));
        let (mut cut, order_so_far) = (Ok(()), &mut order);
        let (to_compress, plain) = sync_channel(BATCH);
        let (to_send, packed) = sync_channel(BATCH);
        let sent = std::thread::scope(|scope| {
            scope.spawn(|| {
                cut = super::listing::cut(store, id, manifest, move |bytes| {
                    let digest: Digest = blake3::hash(&bytes).into();
                    order_so_far.push(digest);
                    let is_taken =
                        !seen.insert(digest) || to_compress.send((digest, bytes)).is_ok();
                    // A later stage has failed, and its error comes first.
                    let stopped = || io::Error::from(io::ErrorKind::BrokenPipe);
                    is_taken
                        .then_some(())
                        .ok_or_else(stopped)
                        .doing("send", store.path(id))
                });
            });
            scope.spawn(|| compressed = compress(plain, to_send));
            self.send_packs(packed)
        })?;
        compressed.doing("compress for", &self.name)?;
        cut?;
        let chunks = known.into_iter().chain(sent);
        let placed: HashMap<Digest, Chunk> = chunks.map(|chunk| (chunk.digest, chunk)).collect();
        Ok(order.iter().map(|digest| placed[digest]).collect())
    }

    fn send_packs(&self, packed: Receiver<Packed>) -> Result<Vec<Chunk>> {
        let (mut sent, mut packed) = (Vec::new(), packed.into_iter().peekable());
        while packed.peek().is_some() {
            let (mut pack, mut chunks) = (Vec::new(), Vec::new());
            while pack.len() < PACK_SIZE
                && let Some((chunk, bytes)) = packed.next()
            {
                let offset = pack.len() as u64;
                chunks.push(Chunk { offset, ..chunk });
                pack.extend(bytes);
            }
            let pack = self.send_pack(pack)?;
            sent.extend(chunks.into_iter().map(|chunk| Chunk { pack, ..chunk }));
        }
        Ok(sent)
    }

    fn send_pack(&self, pack: Vec<u8>) -> Result<Digest> {
        let digest: Digest = blake3::hash(&pack).into();
        let (file, size) = (pack_file(digest), pack.len() as u64);
        // An interrupted push may have got this far.
        if self.get(&file, size - 1..size)?.as_deref() != Some(&pack[pack.len() - 1..]) {
            self.put(&file, pack)?;
        }
        Ok(digest)
    }
}

fn compress(plain: Receiver<Plain>, packed: SyncSender<Packed>) -> io::Result<()> {
    thread_local! {
        // Kept, since a new one has its tables to allocate and clear.
        static CONTEXT: RefCell<CCtx<'static>> = RefCell::default();
    }
    let compress_one = |(digest, plain): Plain| -> io::Result<Packed> {
        let mut bytes = Vec::with_capacity(compress_bound(plain.len()));
        CONTEXT
            .with_borrow_mut(|context| context.compress(&mut bytes, &plain, LEVEL))
            .map_err(|code| io::Error::other(get_error_name(code)))?;
        let chunk = Chunk {
            digest,
            size: plain.len() as u64,
            pack: digest,
            offset: 0,
            packed_size: bytes.len() as u64,
            packed_digest: blake3::hash(&bytes).into(),
        };
        Ok((chunk, bytes))
    };
    loop {
        let batch: Vec<Plain> = plain.iter().take(BATCH).collect();
        let batch = batch.into_par_iter().with_max_len(1).map(compress_one);
        let batch: Vec<Packed> = batch.collect::<io::Result<_>>()?;
        if batch.is_empty() || batch.into_iter().any(|chunk| packed.send(chunk).is_err()) {
            return Ok(());
        }
    }
}
