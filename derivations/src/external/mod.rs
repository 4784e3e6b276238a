//! What the host provides: files that a build sees at their own paths, and that are never copied.
//!
//! In a graph an external is a small source, which lists the hash of each of its places. A build
//! that names it has that list among its links, and so in its key.

mod needs;
mod places;
mod record;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rstore_core::{ContentHash, IoContext, Manifest, MemoryTree, StoreName, TreePath};

use crate::Error;
use places::Places;
pub use record::{ExternalRecord, Standing};

#[derive(Debug)]
pub struct External {
    pub record: ExternalRecord,
    /// From each path in a sandbox to the real file or folder.
    pub mounts: BTreeMap<PathBuf, PathBuf>,
    /// Of each real file or folder.
    hashes: BTreeMap<PathBuf, ContentHash>,
    pub(crate) library_folders: Vec<PathBuf>,
}

/// What a recipe says of one.
pub(crate) struct Declaration<'a> {
    pub name: StoreName,
    pub path: &'a Path,
    /// Patterns, which start from `path`. With none, it is all of `path`.
    pub files: &'a [String],
    pub version: Option<String>,
    pub runnable: bool,
}

fn hash_of(place: &Path) -> rstore_core::Result<ContentHash> {
    let real = place.canonicalize().doing("read", place)?;
    Ok(Manifest::of_tree(&real, "external".parse()?)?.id().hash)
}

impl External {
    /// `admit` may refuse each real file or folder before it is read.
    pub(crate) fn read(
        declared: Declaration<'_>,
        admit: &dyn Fn(&Path) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let mut places = Places::find(declared.path, declared.files)?;
        let library_folders = places.library_folders();
        if declared.runnable {
            for (place, file) in needs::of(&places)? {
                places.mounts.entry(place).or_insert(file);
            }
        }
        let mut hashes = BTreeMap::new();
        for real in places.mounts.values() {
            if !hashes.contains_key(real) {
                admit(real)?;
                let unread = |error: rstore_core::Error| {
                    let reason = error.to_string().replacen("cannot store", "cannot use", 1);
                    Error::advised(reason, "name only what builds need, in `files`")
                };
                hashes.insert(real.clone(), hash_of(real).map_err(unread)?);
            }
        }
        let own = places.own.into_iter();
        Ok(Self {
            record: ExternalRecord {
                name: declared.name,
                path: declared.path.to_owned(),
                version: declared.version,
                places: own.map(|(place, real)| (place, hashes[&real])).collect(),
            },
            mounts: places.mounts,
            hashes,
            library_folders,
        })
    }

    /// What stands for it in a store.
    pub(crate) fn listing(&self) -> MemoryTree {
        let line = |(place, real): (&PathBuf, _)| format!("{} {place:?}\n", self.hashes[real]);
        let text: String = self.mounts.iter().map(line).collect();
        let mut tree = MemoryTree::new(self.record.name.clone());
        tree.add_file(TreePath::default(), text.into_bytes().into(), false);
        tree
    }

    /// Fails if a sandbox no longer sees what was hashed.
    pub fn require_unchanged(&self) -> Result<(), Error> {
        let mut hashes = self.hashes.iter();
        match hashes.find(|(real, hash)| hash_of(real).ok().as_ref() != Some(hash)) {
            None => Ok(()),
            Some((real, _)) => Err(Error::advised(
                format!(
                    "{} of the external {} changed during the build",
                    real.display(),
                    self.record.name
                ),
                "run this again, to build against what is there now",
            )),
        }
    }
}
