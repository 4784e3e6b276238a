//! The root of a running rstore.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::PathBuf;

use crate::ObjectId;

/// The objects that this process is using, in a file that stays locked while it lives.
pub(crate) struct ProcessRoots {
    /// Host and a random part: process IDs repeat across hosts and namespaces.
    pub name: String,
    pub path: PathBuf,
    pub file: File,
    pub objects: HashSet<ObjectId>,
}

impl Drop for ProcessRoots {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
