//! Flushing a whole tree, and learning whether the disk took it.

use std::fs::{self, File};
use std::path::Path;

use nix::sys::statfs::{self, FsType};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::files;
use crate::{IoContext, Result};

/// Those whose `syncfs` is known to reach the disk. BeeGFS's, for one, never asks its servers.
const LOCAL: [FsType; 4] = [
    statfs::EXT4_SUPER_MAGIC,
    statfs::XFS_SUPER_MAGIC,
    statfs::BTRFS_SUPER_MAGIC,
    statfs::TMPFS_MAGIC,
];

/// Before Linux 5.8, `syncfs` reports no write error.
fn is_syncfs_enough(kind: FsType, kernel: &str) -> bool {
    let numbers = kernel.split(|c: char| !c.is_ascii_digit()).take(2);
    let version: Vec<u32> = numbers.flat_map(str::parse).collect();
    LOCAL.contains(&kind) && version[..] >= [5, 8][..]
}

/// Flushes all that is under a folder.
pub fn flush_tree(top: &Path) -> Result<()> {
    let folder = File::open(top).doing("flush", top)?;
    // Also where it is not enough, since it leaves each file's own flush little to do.
    nix::unistd::syncfs(&folder).doing("flush", top)?;
    let kind = statfs::fstatfs(&folder)
        .doing("flush", top)?
        .filesystem_type();
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    if is_syncfs_enough(kind, &kernel) {
        return Ok(());
    }
    let entries = WalkDir::new(top).into_iter().par_bridge();
    entries.try_for_each(|entry| {
        let entry = entry.doing("flush", top)?;
        match entry.file_type().is_file() || entry.file_type().is_dir() {
            true => files::flush(entry.path()),
            false => Ok(()),
        }
    })
}

#[test]
fn syncfs_is_trusted_only_on_a_local_disk_and_a_kernel_that_reports_errors() {
    for (kernel, enough) in [
        ("4.18.0-553.el8_10.x86_64\n", false),
        ("5.4.0-150-generic\n", false),
        ("5.8.0\n", true),
        ("5.14.21-150500.55.65_13.0.73-cray_shasta_c\n", true),
        ("6.1-rc1\n", true),
        ("", false),
    ] {
        assert_eq!(
            is_syncfs_enough(statfs::XFS_SUPER_MAGIC, kernel),
            enough,
            "{kernel}"
        );
        assert!(!is_syncfs_enough(statfs::NFS_SUPER_MAGIC, kernel));
    }
}
