//! The canonical listing of an object, whose hash names it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::id::hash::Digest;
use crate::tree::relocate::{Form, Relocated, Sites};
use crate::{ContentHash, ObjectId, StoreName, TreePath, cbor, disk};

pub(crate) const MAX_ENTRIES: usize = 5_000_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub(crate) name: StoreName,
    pub(crate) references: BTreeSet<ObjectId>,
    /// Ordered by path component, so a folder comes just before what it holds.
    pub(crate) entries: BTreeMap<TreePath, Node>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Node {
    Directory,
    File(File),
    Symlink(#[serde(with = "serde_bytes")] Vec<u8>),
}

/// A regular file in its hashed form.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct File {
    pub digest: Digest,
    pub size: u64,
    pub executable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sites: Option<Box<Sites>>,
}

/// A file of a manifest, with its sharing key and its place among the manifest's files.
pub(crate) struct Keyed<'a> {
    pub key: Digest,
    pub position: usize,
    pub path: &'a TreePath,
    pub file: &'a File,
}

impl File {
    /// Opens a copy of it that is in `form`.
    pub fn open<'a>(&self, copy: &Path, form: &'a Form) -> io::Result<Relocated<'a>> {
        let input = disk::open_regular(copy)?;
        Ok(Relocated::new(input, self.sites.as_deref(), form))
    }

    pub fn mentions_store(&self) -> bool {
        self.sites.as_ref().is_some_and(|s| !s.store.is_empty())
    }

    /// Equal for files that are the same on disk, within one store.
    pub fn sharing_key(&self, owner: ContentHash) -> Digest {
        let mentions_owner = self.sites.as_ref().is_some_and(|s| !s.own.is_empty());
        blake3::hash(&cbor::encode(&(self, mentions_owner.then_some(owner)))).into()
    }
}

impl Manifest {
    pub fn id(&self) -> ObjectId {
        ObjectId {
            hash: ContentHash::of(self),
            name: self.name.clone(),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        cbor::encode(self)
    }

    /// Accepts only a manifest that can be written out without leaving its folder.
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let manifest: Self = cbor::decode(bytes)?;
        manifest.validate()?;
        Ok(manifest)
    }

    /// The paths at which two objects differ.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a TreePath> {
        let paths = self.entries.keys().chain(other.entries.keys());
        paths
            .filter(|path| self.entries.get(path) != other.entries.get(path))
            .collect()
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = (&TreePath, &File)> {
        self.entries.iter().filter_map(|(path, node)| match node {
            Node::File(file) => Some((path, file)),
            _ => None,
        })
    }

    /// Each before those inside it.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &TreePath> {
        let folders = self.entries.iter();
        folders.filter_map(|(path, node)| (*node == Node::Directory).then_some(path))
    }

    /// The files in the order of the index, in which equal ones lie together.
    pub(crate) fn by_sharing_key(&self, own: ContentHash) -> Vec<Keyed<'_>> {
        // On this thread alone: the index is locked meanwhile, and others may be waiting for it.
        let mut keyed: Vec<Keyed<'_>> = (self.files().enumerate())
            .map(|(position, (path, file))| Keyed {
                key: file.sharing_key(own),
                position,
                path,
                file,
            })
            .collect();
        keyed.sort_unstable_by_key(|file| (file.key.0, file.position));
        keyed
    }

    pub(crate) fn validate(&self) -> Result<(), String> {
        let root = self.entries.get(&TreePath::default());
        if !matches!(root, Some(Node::Directory | Node::File(_))) {
            return Err("its top is neither a folder nor a file".to_owned());
        }
        if self.entries.len() > MAX_ENTRIES {
            return Err("it holds over 5 million files, folders and links".to_owned());
        }
        let mut folders: Vec<&Path> = Vec::new();
        for (path, node) in &self.entries {
            if let Some(parent) = path.as_path().parent() {
                while folders.pop_if(|folder| *folder != parent).is_some() {}
                if folders.is_empty() {
                    return Err(format!("{path} is not inside a folder"));
                }
            }
            match node {
                Node::Directory => folders.push(path.as_path()),
                Node::File(file) if file.sites.as_ref().is_some_and(|s| !s.fit(file.size)) => {
                    return Err(format!("the relocation sites of {path} do not fit in it"));
                }
                Node::Symlink(target) if target.is_empty() || target.contains(&0) => {
                    return Err(format!("the link {path} has no valid target"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
