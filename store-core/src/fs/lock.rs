//! Open-file-description locks, which unlike `flock` reach across hosts on GPFS and Lustre.
//!
//! Each lock is one byte of one file. Publishing is right without them: they only save
//! repeated work, and keep garbage collection away from what is being chosen.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use procfs::process::MountInfo;

use crate::{IoContext, Result, Store};

/// Held until dropped, or until the process dies.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

#[derive(Clone, Copy)]
pub(crate) enum Access {
    Shared,
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Taken,
    Busy,
    Unsupported,
}

pub(crate) fn lock_byte(
    file: &File,
    path: &Path,
    byte: i64,
    access: Access,
    wait: bool,
) -> Result<Outcome> {
    let range = libc::flock {
        l_type: match access {
            Access::Shared => libc::F_RDLCK,
            Access::Exclusive => libc::F_WRLCK,
        } as libc::c_short,
        l_whence: libc::SEEK_SET as libc::c_short,
        l_start: byte,
        l_len: 1,
        l_pid: 0,
    };
    loop {
        let request = if wait {
            FcntlArg::F_OFD_SETLKW(&range)
        } else {
            FcntlArg::F_OFD_SETLK(&range)
        };
        return match fcntl(file, request) {
            Ok(_) => Ok(Outcome::Taken),
            Err(Errno::EINTR) => continue,
            Err(Errno::EAGAIN | Errno::EACCES) => Ok(Outcome::Busy),
            Err(Errno::ENOSYS | Errno::ENOLCK | Errno::EOPNOTSUPP) => Ok(Outcome::Unsupported),
            Err(error) => Err(error).doing("lock", path),
        };
    }
}

/// Whether the mount of a device grants locks without asking its server. `beegfs_clients` are the
/// settings with which each BeeGFS mount of this host is running.
fn has_local_locks(mounts: &str, device: u64, beegfs_clients: &[String]) -> bool {
    // Lustre's and NFS's.
    let is_local = |option: (&String, &Option<String>)| {
        matches!(
            (&**option.0, option.1.as_deref()),
            ("localflock" | "nolock", _) | ("local_lock", Some("posix" | "all"))
        )
    };
    let device = format!("{}:{}", libc::major(device), libc::minor(device));
    let mounts = mounts.lines().flat_map(MountInfo::from_line);
    mounts.filter(|mount| mount.majmin == device).any(|mount| {
        if mount.fs_type != "beegfs" {
            return mount.super_options.iter().any(is_local);
        }
        let file = mount.super_options.get("cfgFile").and_then(Option::as_ref);
        let says = |client: &str, line: &str| client.lines().any(|found| found.trim() == line);
        let is_its =
            |client: &&String| file.is_none_or(|it| says(client, &format!("cfgFile = {it}")));
        let clients: Vec<&String> = beegfs_clients.iter().filter(is_its).collect();
        clients.is_empty()
            || !clients
                .iter()
                .all(|it| says(it, "tuneUseGlobalFileLocks = 1"))
    })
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
        let digest = blake3::hash(name.as_bytes());
        let byte = u64::from_le_bytes(std::array::from_fn(|i| digest.as_bytes()[i])) >> 2;
        if wait {
            tracing::debug!("asking for the lock {name}");
        }
        let outcome = lock_byte(&file, &path, byte as i64, access, wait)?;
        tracing::debug!("lock {name}: {outcome:?}");
        Ok((Lock { _file: file }, outcome))
    }
}

#[test]
fn only_the_stores_own_mount_says_whether_locks_are_local() {
    let mounts = "\
40 1 0:50 / /home rw - nfs4 server:/home rw,vers=4.2,local_lock=none
41 1 0:51 / /apps rw shared:7 - nfs server:/apps rw,nolock,local_lock=all
42 1 1273:181606 / /scratch rw - lustre mds@o2ib:/fs rw,localflock,lazystatfs";
    let devices = [(0, 50), (0, 51), (1273, 181_606), (8, 1)];
    let local =
        devices.map(|(major, minor)| has_local_locks(mounts, libc::makedev(major, minor), &[]));
    assert_eq!(local, [false, true, true, false]);
}

#[test]
fn beegfs_locks_are_local_unless_the_mounts_own_client_says_otherwise() {
    let mount = "50 1 0:60 / /b rw shared:9 - beegfs beegfs_nodev rw,cfgFile=/etc/b.conf";
    let is_local = |clients: &[(&str, u8)]| {
        let settings = clients.iter().map(|(file, global)| {
            format!("cfgFile = /etc/{file}.conf\ntuneUseGlobalFileLocks = {global}\n")
        });
        has_local_locks(mount, libc::makedev(0, 60), &Vec::from_iter(settings))
    };
    assert!(is_local(&[]));
    assert!(is_local(&[("a", 1), ("b", 0)]));
    assert!(!is_local(&[("a", 0), ("b", 1)]));
}
