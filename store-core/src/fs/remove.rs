//! Removing trees by descriptors, so that a swapped link cannot misdirect it.

use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::dir::{Dir, Type};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, renameat};
use nix::sys::stat::{FchmodatFlags, Mode, fchmod, fchmodat};
use nix::unistd::{UnlinkatFlags, unlinkat};
use rayon::prelude::*;

use super::files;
use crate::{IoContext, Result};

/// A build can nest folders deeper than there are descriptors or stack.
const MAX_DEPTH: usize = 24;
/// Fewer entries than this are not worth another thread.
const SHARE: usize = 8;

/// The top of the tree, to which what lies too deep is moved, and whether any was.
struct Top<'a>(BorrowedFd<'a>, AtomicBool);

/// Removes a file or a tree, read-only or missing, without following any link in it.
pub fn remove_tree(path: &Path) -> Result<()> {
    let name = path.as_os_str();
    let removed = match unlinkat(AT_FDCWD, name, UnlinkatFlags::NoRemoveDir) {
        Err(Errno::EISDIR) => remove_folder(AT_FDCWD, name, None, 0),
        other => other,
    };
    unless_gone(removed).doing("remove", path)
}

/// Two collectors may be removing the same tree.
fn unless_gone(removed: nix::Result<()>) -> nix::Result<()> {
    match removed {
        Err(Errno::ENOENT) => Ok(()),
        other => other,
    }
}

fn remove_folder(
    parent: BorrowedFd<'_>,
    name: &OsStr,
    top: Option<&Top<'_>>,
    depth: usize,
) -> nix::Result<()> {
    let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    let open = || Dir::openat(parent, name, flags, Mode::empty());
    let mut folder = open().or_else(|_| {
        fchmodat(parent, name, Mode::S_IRWXU, FchmodatFlags::NoFollowSymlink)?;
        open()
    })?;
    // A colleague's folder refuses this, and is already writable by the group.
    let _ = fchmod(&folder, Mode::S_IRWXU | Mode::S_IRWXG);
    if let Some(Top(top, moved)) = top.filter(|_| depth == MAX_DEPTH) {
        moved.store(true, Ordering::Relaxed);
        return renameat(parent, name, top, files::random_name().as_str());
    }
    loop {
        let mut entries: Vec<nix::dir::Entry> = folder.iter().collect::<nix::Result<_>>()?;
        entries.retain(|entry| !matches!(entry.file_name().to_bytes(), b"." | b".."));
        // Neighbouring inodes share blocks on disk.
        entries.sort_unstable_by_key(nix::dir::Entry::ino);
        let here = Top(folder.as_fd(), AtomicBool::new(false));
        let remove = |entry: &nix::dir::Entry| {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let unlinked = match entry.file_type() {
                Some(Type::Directory) => Err(Errno::EISDIR),
                _ => unlinkat(here.0, name, UnlinkatFlags::NoRemoveDir),
            };
            unless_gone(match unlinked {
                Err(Errno::EISDIR) => remove_folder(here.0, name, top.or(Some(&here)), depth + 1),
                other => other,
            })
        };
        match entries.len() < SHARE {
            true => entries.iter().try_for_each(remove)?,
            false => entries.par_iter().try_for_each(remove)?,
        }
        if !here.1.into_inner() {
            return unlinkat(parent, name, UnlinkatFlags::RemoveDir);
        }
    }
}
