//! The folders and symlinks of a tree that is being staged.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use rayon::prelude::*;

use crate::tree::manifest::Node;
use crate::{IoContext, Manifest, Result, TreePath};
use std::time::Duration;

/// Every file's time. Not zero, which some tools take for "missing".
pub(crate) const FILE_TIME: Duration = Duration::from_secs(1);

/// A symlink that the tree `like` has too becomes a hard link to it, which takes no inode or block.
pub(crate) fn create(manifest: &Manifest, stage: &Path, like: Option<&Path>) -> Result<()> {
    for place in manifest.folders().map(|path| path.under(stage)) {
        fs::create_dir(&place).doing("create", &place)?;
    }
    let links = manifest
        .entries
        .iter()
        .filter_map(|(path, node)| match node {
            Node::Symlink(target) => Some((path, OsStr::from_bytes(target))),
            _ => None,
        });
    let links: Vec<(&TreePath, &OsStr)> = links.collect();
    links.into_par_iter().try_for_each(|(path, target)| {
        let place = path.under(stage);
        if like.is_some_and(|like| fs::hard_link(path.under(like), &place).is_ok()) {
            // Read from the new name, since BeeGFS can make a symlink instead.
            if fs::read_link(&place).is_ok_and(|found| found.as_os_str() == target) {
                return Ok(());
            }
            fs::remove_file(&place).doing("replace", &place)?;
        }
        std::os::unix::fs::symlink(target, &place).doing("create", &place)?;
        set_time(&place)
    })
}

pub(crate) fn set_time(place: &Path) -> Result<()> {
    let (time, itself) = (
        TimeSpec::from_duration(FILE_TIME),
        UtimensatFlags::NoFollowSymlink,
    );
    utimensat(AT_FDCWD, place, &time, &time, itself).doing("set the time of", place)
}
