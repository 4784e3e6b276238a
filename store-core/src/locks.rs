//! A store's named locks, each of which is one byte of one file.
//!
//! Publishing is right without them: they only save repeated work, and keep garbage collection
//! away from what is being chosen.

use procfs::process::{FDTarget, Process, all_processes};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;

use crate::fs::lock::{Access, Outcome, has_local_locks, lock_byte};
use crate::{IoContext, Result, Store};

/// Held until dropped, or until the process dies.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

/// The store's named locks.
#[derive(Clone, Copy)]
pub struct Locks<'a> {
    pub(crate) store: &'a Store,
}

impl Store {
    pub fn locks(&self) -> Locks<'_> {
        Locks { store: self }
    }
}

impl Locks<'_> {
    /// Takes the lock of this name, calling `on_wait` first if another holds it.
    pub fn lock(&self, name: &str, on_wait: impl FnOnce()) -> Result<Lock> {
        if let Some(lock) = self.try_lock(name)? {
            return Ok(lock);
        }
        on_wait();
        Ok(self.take_lock(name, Access::Exclusive, true)?.0)
    }

    /// Who has a lock, in words. Only this user's processes on this host can be seen.
    pub fn holder(&self, name: &str) -> String {
        let (path, range) = (self.store.layout.lock(), format!(" {0} {0}", byte_of(name)));
        let holds = |process: &Process| {
            let mut open = process.fd().into_iter().flatten().flatten();
            open.any(|it| {
                let about =
                    || fs::read_to_string(format!("/proc/{}/fdinfo/{}", process.pid, it.fd));
                matches!(&it.target, FDTarget::Path(found) if *found == path)
                    && about().is_ok_and(|it| it.lines().any(|line| line.ends_with(&range)))
            })
        };
        match all_processes().into_iter().flatten().flatten().find(holds) {
            Some(process) => format!("process {} on this host", process.pid),
            None => "another user's, or one on another host".to_owned(),
        }
    }

    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let (lock, outcome) = self.take_lock(name, Access::Exclusive, false)?;
        Ok((outcome != Outcome::Busy).then_some(lock))
    }

    /// False unless the file system has locks that all hosts see, which garbage collection needs.
    pub fn has_locks(&self) -> Result<bool> {
        Ok(self.takes_locks()? && !self.locks_stay_on_host()?)
    }

    pub(crate) fn locks_stay_on_host(&self) -> Result<bool> {
        let root = self.store.layout.root();
        let device = root.metadata().doing("open", root)?.dev();
        let mounts = fs::read("/proc/self/mountinfo").unwrap_or_default();
        let clients = fs::read_dir("/proc/fs/beegfs")
            .into_iter()
            .flatten()
            .flatten();
        let clients = clients.flat_map(|it| fs::read_to_string(it.path().join("config")));
        let (mounts, clients) = (String::from_utf8_lossy(&mounts), Vec::from_iter(clients));
        Ok(has_local_locks(&mounts, device, &clients))
    }

    pub(crate) fn takes_locks(&self) -> Result<bool> {
        Ok(self.take_lock("probe", Access::Shared, false)?.1 != Outcome::Unsupported)
    }

    pub(crate) fn take_lock(
        &self,
        name: &str,
        access: Access,
        wait: bool,
    ) -> Result<(Lock, Outcome)> {
        let path = self.store.layout.lock();
        // A description of its own, so that threads exclude each other too.
        // A reader of the store can take a shared lock.
        let write = matches!(access, Access::Exclusive);
        let file = match File::options().read(true).write(write).open(&path) {
            Ok(file) => file,
            Err(_) => self.store.open_to_append(&path)?,
        };

        if wait {
            tracing::debug!("asking for the lock {name}");
        }
        let outcome = lock_byte(&file, &path, byte_of(name), access, wait)?;
        tracing::debug!("lock {name}: {outcome:?}");
        Ok((Lock { _file: file }, outcome))
    }
}

fn byte_of(name: &str) -> i64 {
    let digest = blake3::hash(name.as_bytes());
    (u64::from_le_bytes(std::array::from_fn(|i| digest.as_bytes()[i])) >> 2) as i64
}

#[test]
fn the_holder_of_a_lock_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let _held = store.locks().lock("one", || ()).unwrap();
    let own = format!("process {} on this host", std::process::id());
    assert_eq!(store.locks().holder("one"), own);
    assert_ne!(store.locks().holder("two"), own);
}
