//! One pass over a file: its digest, its relocation sites and the objects it mentions.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use memchr::memmem::Finder;

use crate::id::hash::{HASH_LENGTH, is_hash_character};
use crate::id::name::{LOGICAL_STORE, PLACEHOLDER};
use crate::secrets;
use crate::tree::content::{self, Content};
use crate::tree::manifest::File;
use crate::tree::relocate::Sites;
use crate::{ObjectId, disk};

/// What a build's output may mention.
pub(crate) struct Scanner<'a> {
    candidates: HashMap<Vec<u8>, &'a ObjectId>,
    store: Finder<'static>,
}

#[derive(Default)]
pub(crate) struct Mentions<'a> {
    pub objects: BTreeSet<&'a ObjectId>,
    pub sites: Sites,
}

impl<'a> Scanner<'a> {
    pub fn new(candidates: &'a BTreeSet<ObjectId>) -> Self {
        let by_hash = |id: &'a ObjectId| (id.hash.to_string().into_bytes(), id);
        Self {
            candidates: candidates.iter().map(by_hash).collect(),
            store: Finder::new(LOGICAL_STORE),
        }
    }

    /// Searches `bytes`, which start at `offset` in their file.
    pub fn search(&self, bytes: &[u8], offset: u64) -> Mentions<'a> {
        let mut found = Mentions::default();
        let sites = self.store.find_iter(bytes).map(|at| offset + at as u64);
        found.sites.store.extend(sites);
        found.sites.text = memchr::memchr(0, bytes).is_none();

        let mut start = 0;
        while let Some(window) = bytes.get(start..start + HASH_LENGTH) {
            // Looking from the far end lets most windows be skipped whole.
            if let Some(stranger) = window.iter().rposition(|b| !is_hash_character(*b)) {
                start += stranger + 1;
                continue;
            }
            if window == PLACEHOLDER.as_bytes() {
                found.sites.own.push(offset + start as u64);
            } else if let Some(id) = self.candidates.get(window) {
                found.objects.insert(id);
            }
            start += 1;
        }
        found
    }
}

impl Mentions<'_> {
    fn absorb(&mut self, other: Self) {
        self.objects.extend(other.objects);
        self.sites.text &= other.sites.text;
        self.sites.store.extend(other.sites.store);
        self.sites.own.extend(other.sites.own);
    }
}

/// A file, and the objects that it mentions.
type Read<'a> = (File, BTreeSet<&'a ObjectId>);

/// Without a scanner the file is taken as it is, and is never relocated.
pub(crate) fn read_file<'a>(path: &Path, scanner: Option<&Scanner<'a>>) -> io::Result<Read<'a>> {
    Ok(examine(path, scanner)?.0)
}

/// As `read_file`, and whether it holds a secret key.
pub(crate) fn examine<'a>(
    path: &Path,
    scanner: Option<&Scanner<'a>>,
) -> io::Result<(Read<'a>, bool)> {
    let input = disk::open_regular(path)?;
    let about = input.metadata()?;
    let size = about.len();
    let mut found = Mentions::default();
    found.sites.text = true;
    let (found, holds_key) = (Mutex::new(found), AtomicBool::new(false));
    let digest = content::digest(size, &|start, length| {
        // A little more, for what lies across two pieces.
        let more =
            (size - start - length).min(secrets::key::LONGEST.max(LOGICAL_STORE.len() as u64));
        let mut bytes = input.piece(start, length + more)?;
        holds_key.fetch_or(secrets::key::find(&bytes).is_some(), Ordering::Relaxed);
        if let Some(scanner) = scanner {
            let mentions = scanner.search(&bytes, start);
            found.lock().expect("no holder panics").absorb(mentions);
        }
        bytes.truncate(length as usize);
        Ok(bytes)
    })?;
    let Mentions { objects, mut sites } = found.into_inner().expect("no holder panics");
    for offsets in [&mut sites.store, &mut sites.own] {
        offsets.sort_unstable();
        offsets.dedup();
    }
    let has_sites = !sites.store.is_empty() || !sites.own.is_empty();
    let file = File {
        digest,
        size,
        executable: about.permissions().mode() & 0o100 != 0,
        sites: has_sites.then(|| Box::new(sites)),
    };
    Ok(((file, objects), holds_key.into_inner()))
}
