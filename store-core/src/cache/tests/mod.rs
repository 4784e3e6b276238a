//! Caches on plain stores, with no builds.

mod forged;
mod records;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use super::{Cache, Folder, SecretKey};
use crate::{Manifest, ObjectId, Result, Store, disk};

/// Stores, a cache and two keys, both of which its readers trust.
pub(super) struct Site {
    folder: tempfile::TempDir,
    pub(super) keys: [SecretKey; 2],
}

impl Site {
    pub(super) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let generate = |name: &str| {
            let [secret, public] =
                ["secret", "public"].map(|it| folder.path().join(name).with_extension(it));
            SecretKey::generate(name.parse().unwrap(), &secret, &public).unwrap()
        };
        let keys = ["first", "second"].map(generate);
        Self { folder, keys }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(super) fn store(&self, name: &str) -> Store {
        Store::open(&self.path(name)).unwrap()
    }

    pub(super) fn cache(&self) -> Cache {
        let trusted = self.keys.iter().map(SecretKey::public).collect();
        Cache::open(
            "cache".into(),
            Box::new(Folder::new(self.path("cache"))),
            trusted,
        )
    }

    /// An object whose one file is `xx`.
    pub(super) fn add(&self, store: &Store, bytes: impl AsRef<[u8]>) -> ObjectId {
        let tree = self.path("tree");
        fs::create_dir_all(&tree).unwrap();
        fs::write(tree.join("xx"), bytes).unwrap();
        let manifest = Manifest::of_tree(&tree, "a".parse().unwrap()).unwrap();
        store.publisher().add(&manifest, &tree).unwrap()
    }

    fn push(&self, store: &Store, id: &ObjectId, key: usize) -> Result<()> {
        self.cache()
            .push(store, &[(id.clone(), None)], &self.keys[key])
    }

    fn pull(&self, store: &Store, id: &ObjectId) -> Result<Vec<ObjectId>> {
        let tops = std::slice::from_ref(id);
        self.cache().pull(store, tops, &BTreeSet::new(), &|_, _| ())
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        disk::remove_tree(self.folder.path()).unwrap();
    }
}
