//! Replacing a file only if what it was worked out from still holds, without any lock.
//!
//! A writer lays its new version beside the file, removes all other writers', looks once more, and
//! renames. Of two that overlap, the later finds the earlier's version: it is then either removed
//! before its rename, or in place before the later one looks. A writer that dies holds nobody up.

use std::fs;
use std::io;
use std::path::Path;
use std::time::Duration;

use crate::{Error, IoContext, Result, disk};

const TRIES: u64 = 50;

/// Fails with `Error::Contended` unless `still_holds` is true up to the moment of the change.
pub(crate) fn swap(
    path: &Path,
    make: impl FnOnce(&Path) -> io::Result<()>,
    still_holds: impl FnOnce() -> Result<bool>,
) -> Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = format!("{}{name}@", disk::TEMPORARY);
    let own = path.with_file_name(format!("{stem}{}", disk::random_name()));
    let attempt = || {
        make(&own).doing("write", path)?;
        for name in disk::names_in(&path.with_file_name("."))? {
            let other = path.with_file_name(&name);
            if name.starts_with(&stem) && other != own {
                disk::remove_tree(&other)?;
            }
        }
        let renamed = match still_holds()? {
            true => disk::if_present(fs::rename(&own, path)).doing("write", path)?,
            false => None,
        };
        renamed.ok_or_else(|| Error::Contended(path.to_owned()))
    };
    attempt().inspect_err(|_| drop(fs::remove_file(&own)))?;
    disk::flush_parent(path)
}

/// Works a change out again for as long as others get in its way.
pub(crate) fn until_swapped<T>(mut change: impl FnMut() -> Result<T>) -> Result<T> {
    for tries in 1..TRIES {
        match change() {
            // Two writers can each remove the other's version, so they must fall out of step.
            Err(Error::Contended(_)) => {
                std::thread::sleep(Duration::from_millis(fastrand::u64(..tries * 20)));
            }
            other => return other,
        }
    }
    change()
}

#[test]
fn no_writers_change_is_lost() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("count");
    fs::write(&path, "0").unwrap();
    let read = || fs::read_to_string(&path).unwrap().parse::<u32>().unwrap();
    let add_one = || {
        let before = read();
        let write = |new: &Path| fs::write(new, (before + 1).to_string());
        swap(&path, write, || Ok(read() == before))
    };
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| (0..25).for_each(|_| until_swapped(add_one).unwrap()));
        }
    });
    assert_eq!(read(), 150);
    assert_eq!(disk::names_in(folder.path()).unwrap(), ["count"]);
}
