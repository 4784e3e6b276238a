//! Open-file-description locks, which unlike `flock` reach across hosts on GPFS and Lustre.

use std::fs::File;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use procfs::process::MountInfo;

use crate::{IoContext, Result};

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
pub(crate) fn has_local_locks(mounts: &str, device: u64, beegfs_clients: &[String]) -> bool {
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
