//! The time that all of a store's hosts share, which is its file system's.

use std::fs::{File, Metadata};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use nix::fcntl::{AT_FDCWD, OFlag};
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use crate::{IoContext, Result, Store, now};

fn written(file: &Metadata) -> u64 {
    file.mtime().try_into().unwrap_or(0)
}

/// Whether a file was last written at least `age` before `now`.
pub(crate) fn is_older(file: &Path, age: Duration, now: u64) -> bool {
    let found = file.symlink_metadata();
    found.is_ok_and(|found| now.saturating_sub(written(&found)) >= age.as_secs())
}

impl Store {
    /// Seconds since 1970 by the file system's clock, for what another host will judge.
    pub fn now(&self) -> Result<u64> {
        // Any user may touch the folder of leases, and that needs no room on the disk.
        let leases = self.layout.leases();
        let folder = match leases.is_dir() {
            true => &leases,
            false => self.layout.root(),
        };
        let (time, follow) = (TimeSpec::UTIME_NOW, UtimensatFlags::FollowSymlink);
        utimensat(AT_FDCWD, folder, &time, &time, follow).doing("write to", folder)?;
        Ok(written(&folder.metadata().doing("read", folder)?))
    }

    /// As `now`, but leaves no trace. Where no nameless file can be made, it is the host's time.
    pub(crate) fn now_unseen(&self) -> u64 {
        let nameless = File::options()
            .write(true)
            .custom_flags(OFlag::O_TMPFILE.bits())
            .open(self.layout.root());
        let found = nameless.and_then(|file| file.metadata());
        found.map_or_else(|_| now(), |found| written(&found))
    }
}
