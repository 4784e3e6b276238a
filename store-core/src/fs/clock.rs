//! The time that all of a store's hosts share, which is its file system's.

use std::fs::{File, Metadata};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use nix::fcntl::{AT_FDCWD, OFlag};
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use crate::{IoContext, Result};

/// The time as records give it: seconds since 1970.
pub fn now() -> u64 {
    let since = std::time::SystemTime::UNIX_EPOCH.elapsed();
    since.unwrap_or_default().as_secs()
}

fn written(file: &Metadata) -> u64 {
    file.mtime().try_into().unwrap_or(0)
}

/// Whether a file was last written at least `age` before `now`.
pub(crate) fn is_older(file: &Path, age: Duration, now: u64) -> bool {
    let found = file.symlink_metadata();
    found.is_ok_and(|found| now.saturating_sub(written(&found)) >= age.as_secs())
}

/// By the file system's clock, which dates `folder` anew.
pub(crate) fn by_touching(folder: &Path) -> Result<u64> {
    let (time, follow) = (TimeSpec::UTIME_NOW, UtimensatFlags::FollowSymlink);
    utimensat(AT_FDCWD, folder, &time, &time, follow).doing("write to", folder)?;
    Ok(written(&folder.metadata().doing("read", folder)?))
}

/// Leaves no trace. Where no nameless file can be made in `folder`, it is the host's time.
pub(crate) fn unseen(folder: &Path) -> u64 {
    let nameless = File::options()
        .write(true)
        .custom_flags(OFlag::O_TMPFILE.bits())
        .open(folder);
    let found = nameless.and_then(|file| file.metadata());
    found.map_or_else(|_| now(), |found| written(&found))
}
