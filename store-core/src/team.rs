//! A store that a group works in.

use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;

use walkdir::WalkDir;

use crate::{IoContext, Result, Store, disk};

impl Store {
    /// Opens the whole store to a group. The owner does it once.
    pub fn share_with(&mut self, group: u32) -> Result<()> {
        let root = self.layout.root();
        if self.group == Some(group) {
            return Ok(());
        }
        for entry in WalkDir::new(root).contents_first(true) {
            let entry = entry.doing("read", root)?;
            let path = entry.path();
            // Others own the leases, and the folder is open to all.
            if !path.starts_with(self.layout.leases()) {
                let mode = open_up(path, group)?;
                // Sealed folders do not pass their group on, since nothing is made in them.
                if entry.file_type().is_dir() && mode & 0o200 != 0 {
                    disk::set_mode(path, mode | 0o2000)?;
                }
            }
        }
        self.group = Some(group);
        // Last, since it says that this is done.
        self.write_json(&self.layout.group(), &group)
    }

    pub fn is_shared(&self) -> bool {
        self.group.is_some()
    }

    /// In a shared store, lets colleagues copy and remove what a build made.
    pub fn open_to_team(&self, tree: &Path) {
        if let Some(group) = self.group {
            for entry in WalkDir::new(tree).into_iter().flatten() {
                // What belongs to a colleague was opened by that colleague.
                let _ = open_up(entry.path(), group);
            }
        }
    }
}

/// Gives the group what the owner may do, and the right to empty a folder. Returns the mode.
fn open_up(path: &Path, group: u32) -> Result<u32> {
    lchown(path, None, Some(group)).doing("change the group of", path)?;
    let found = path.symlink_metadata().doing("read", path)?;
    let mode = found.mode() & 0o777;
    let mode = mode
        | if found.is_dir() {
            0o070
        } else {
            mode >> 3 & 0o070
        };
    if !found.is_symlink() {
        disk::set_mode(path, mode)?;
    }
    Ok(mode)
}
