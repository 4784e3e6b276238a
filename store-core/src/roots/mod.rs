//! Taking roots. Here are those of a running rstore and of an unfinished build.

mod borrower;
mod claim;
mod link;
mod shell;

use std::collections::{BTreeSet, HashSet};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::fs::lock::{self, Access};
use crate::held::ProcessRoots;
use crate::{BuildKey, Error, IoContext, Lock, ObjectId, Result, Store, StoreName, disk};
pub use borrower::Borrower;
pub use claim::{Claim, SlurmJob};
pub use shell::Shell;

/// Shared by whoever takes a root; exclusive while the collector decides what is dead.
pub(crate) const COLLECTION_LOCK: &str = "collection";

pub(crate) fn host() -> StoreName {
    let host = nix::unistd::gethostname().unwrap_or_default();
    let host: String = host.to_string_lossy().chars().take(64).collect();
    StoreName::lossy(&host)
}

/// The ways to keep an object from the collector.
#[derive(Clone, Copy)]
pub struct Roots<'a> {
    pub(crate) store: &'a Store,
}

impl Store {
    pub fn roots(&self) -> Roots<'_> {
        Roots { store: self }
    }
}

impl Roots<'_> {
    /// Keeps an object and its references from garbage collection while this `Store`
    /// lives, and then says whether it is there.
    pub fn hold(&self, id: &ObjectId) -> Result<bool> {
        let held = self.with_process_roots(|roots| {
            if !roots.objects.contains(id) {
                // Either the collector has finished, and `contains` sees what it did,
                // or it has yet to read this line.
                let _no_collection = self.pause_collection()?;
                let line = format!("{id}\n");
                roots
                    .file
                    .write_all(line.as_bytes())
                    .doing("write", &roots.path)?;
                // Reading a lock back makes an NFS client send what it has cached.
                lock::lock_byte(&roots.file, &roots.path, 0, Access::Exclusive, false)?;
                roots.objects.insert(id.clone());
            }
            Ok(())
        });
        match held {
            // Those who can only read a store may still use what is in it.
            Err(Error::Io { source, .. })
                if matches!(
                    source.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
                ) => {}
            other => other?,
        }
        self.store.borrowing().secure(id)
    }

    /// As `hold`, but fails unless the object is there and usable.
    pub fn hold_usable(&self, id: &ObjectId) -> Result<()> {
        if !self.hold(id)? {
            return Err(Error::Missing(id.clone()));
        }
        if !self.store.records().is_usable(id)? {
            return Err(Error::Unchecked(id.clone()));
        }
        Ok(())
    }

    /// Ends every `hold`, and gives up what `temporary_in` named.
    pub fn release_holds(&self) {
        self.store.held.lock().expect("no holder panics").take();
    }

    /// Keeps what a build needs to go on, until its checks have passed or it has gone stale.
    /// No collection runs while the lock that is returned lasts.
    pub fn keep_for_build(&self, key: BuildKey, inputs: &BTreeSet<ObjectId>) -> Result<Lock> {
        let no_collection = self.pause_collection()?;
        let path = self.store.layout.unfinished().join(key.to_string());
        // Only added to, so that no fault loses an earlier try's root. That may have ended mid-line.
        let lines: String = inputs.iter().map(|id| format!("\n{id}")).collect();
        let mut file = self.store.open_to_append(&path)?;
        file.write_all(format!("{lines}\n").as_bytes())
            .doing("write", path)?;
        Ok(no_collection)
    }

    /// Makes that root outlast a power cut.
    pub fn flush_build_root(&self, key: BuildKey) -> Result<()> {
        disk::flush(&self.store.layout.unfinished().join(key.to_string()))?;
        disk::flush(&self.store.layout.unfinished())
    }

    pub fn unfinished_builds(&self) -> Result<HashSet<BuildKey>> {
        let names = disk::names_in(&self.store.layout.unfinished())?;
        Ok(names.iter().flat_map(|name| name.parse()).collect())
    }

    pub fn end_build(&self, key: BuildKey) -> Result<()> {
        disk::remove_tree(&self.store.layout.unfinished().join(key.to_string()))
    }

    /// A fresh name in `folder` that the collector leaves alone while this `Store` lives.
    pub fn temporary_in(&self, folder: &Path) -> Result<PathBuf> {
        let owner = self.with_process_roots(|roots| Ok(roots.name.clone()))?;
        Ok(folder.join(format!(
            "{}{owner}-{}",
            disk::TEMPORARY,
            disk::random_name()
        )))
    }

    pub(crate) fn pause_collection(&self) -> Result<Lock> {
        Ok(self
            .store
            .locks()
            .take_lock(COLLECTION_LOCK, Access::Shared, true)?
            .0)
    }

    fn with_process_roots<T>(&self, act: impl FnOnce(&mut ProcessRoots) -> Result<T>) -> Result<T> {
        let mut slot = self.store.held.lock().expect("no holder panics");
        let roots = match slot.take() {
            Some(roots) => roots,
            None => self.create_process_roots()?,
        };
        act(slot.insert(roots))
    }

    fn create_process_roots(&self) -> Result<ProcessRoots> {
        let name = format!("{}-{}", host(), disk::random_name());
        let path = self.store.layout.process_roots().join(&name);
        // First, so that a reader never waits for a lock.
        let root = self.store.layout.root();
        nix::unistd::access(root, nix::unistd::AccessFlags::W_OK).doing("write to", root)?;
        // Until it is locked, the file looks like a dead process's.
        let _no_collection = self.pause_collection()?;
        let file = self.store.open_to_append(&path)?;
        lock::lock_byte(&file, &path, 0, Access::Exclusive, true)?;
        Ok(ProcessRoots {
            name,
            path,
            file,
            objects: HashSet::new(),
        })
    }
}
