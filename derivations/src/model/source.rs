//! Local files and folders, known by their content.

use std::path::{Path, PathBuf};

use rstore_core::{IoContext, Manifest, MemoryTree, ObjectId, Result, Store, StoreName};
use serde::Serialize;

use crate::External;

#[derive(Debug, Serialize)]
pub struct Source {
    pub id: ObjectId,
    #[serde(skip)]
    content: Content,
}

#[derive(Debug)]
enum Content {
    Disk(PathBuf, Manifest),
    Memory(MemoryTree),
    External(Box<External>),
}

impl Source {
    /// `is_clutter` is given the top and each entry.
    pub(crate) fn on_disk(
        path: &Path,
        name: StoreName,
        is_clutter: fn(&Path, &Path) -> bool,
    ) -> Result<Self> {
        let path = path.canonicalize().doing("read", path)?;
        let manifest = Manifest::of_source(&path, name, |entry| !is_clutter(&path, entry))?;
        Ok(Self {
            id: manifest.id(),
            content: Content::Disk(path, manifest),
        })
    }

    pub(crate) fn in_memory(tree: MemoryTree) -> Self {
        Self {
            id: tree.id(),
            content: Content::Memory(tree),
        }
    }

    pub(crate) fn of_external(external: External) -> Self {
        Self {
            id: external.listing().id(),
            content: Content::External(Box::new(external)),
        }
    }

    pub(crate) fn external(&self) -> Option<&External> {
        match &self.content {
            Content::External(external) => Some(external),
            _ => None,
        }
    }

    /// Puts a source that was read from disk into another tree.
    pub(crate) fn graft(&self, tree: &mut MemoryTree, place: &Path) -> Result<()> {
        match &self.content {
            Content::Disk(path, manifest) => tree.graft(place, manifest, path),
            Content::Memory(_) | Content::External(_) => Ok(()),
        }
    }

    pub fn add_to(&self, store: &Store) -> Result<ObjectId> {
        match &self.content {
            Content::Disk(path, manifest) => store.publisher().add(manifest, path),
            Content::Memory(tree) => store.publisher().add_tree(tree),
            Content::External(external) => store.publisher().add_tree(&external.listing()),
        }
    }
}
