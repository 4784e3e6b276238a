//! Local files and folders, known by their content.

use std::path::{Path, PathBuf};

use rstore_core::{IoContext, Manifest, MemoryTree, ObjectId, Result, Store, StoreName};
use serde::Serialize;

use crate::collection::{FROZEN, PINNED};
use crate::locks::LOCK;
use crate::project::read_text;
use crate::{Collection, External, Pins};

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
    pub(crate) fn on_disk(path: &Path, name: StoreName) -> Result<Self> {
        let path = path.canonicalize().doing("read", path)?;
        let manifest = Manifest::of_source(&path, name, |entry| !is_clutter(&path, entry))?;
        Ok(Self {
            id: manifest.id(),
            content: Content::Disk(path, manifest),
        })
    }

    pub(crate) fn in_collection(
        collection: &Collection,
        part: &Path,
        name: StoreName,
    ) -> Result<Option<Self>> {
        let mut tree = MemoryTree::new(name);
        let is_there = collection.add_to(&mut tree, part, Path::new(""))?;
        Ok(is_there.then(|| Self {
            id: tree.id(),
            content: Content::Memory(tree),
        }))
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
            Content::Disk(path, manifest) => store.add(manifest, path),
            Content::Memory(tree) => store.add_tree(tree),
            Content::External(external) => store.add_tree(&external.listing()),
        }
    }
}

/// Git's records, and what rstore itself leaves in a recipe folder, change while the source does not.
pub(crate) fn is_clutter(top: &Path, entry: &Path) -> bool {
    let name = entry.file_name().unwrap_or_default().to_string_lossy();
    let is_result = name == "result" || name.starts_with("result-");
    [".git", FROZEN, PINNED].contains(&&*name)
        || (is_result && entry.parent() == Some(top) && entry.is_symlink())
        || (name == LOCK && read_text(entry).is_ok_and(|text| !Pins::is_another_kind(&text)))
}
