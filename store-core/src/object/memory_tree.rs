//! A tree that is put together in memory, such as a built-in patch folder or a profile.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::Publisher;
use crate::secrets;
use crate::tree::manifest::{File, Node};
use crate::tree::relocate::Form;
use crate::{Error, Manifest, ObjectId, Result, StoreName, TreePath, disk};

#[derive(Clone, Debug)]
pub struct MemoryTree {
    pub(crate) manifest: Manifest,
    /// An object that may have many of the same symlinks.
    pub(crate) like: Option<ObjectId>,
    contents: BTreeMap<TreePath, Content>,
}

#[derive(Clone, Debug)]
enum Content {
    Bytes(Cow<'static, [u8]>),
    Disk(PathBuf),
    /// A file of an object, in that object's form.
    Stored(PathBuf, Form),
}

impl MemoryTree {
    pub fn new(name: StoreName) -> Self {
        let manifest = Manifest {
            name,
            references: BTreeSet::new(),
            entries: BTreeMap::from([(TreePath::default(), Node::Directory)]),
        };
        Self {
            manifest,
            like: None,
            contents: BTreeMap::new(),
        }
    }

    /// Makes it keep these objects alive.
    pub fn referring_to(mut self, objects: BTreeSet<ObjectId>) -> Self {
        self.manifest.references = objects;
        self
    }

    /// Adds a file and the folders above it. With the empty path, the tree is this file.
    pub fn add_file(&mut self, path: TreePath, bytes: Cow<'static, [u8]>, executable: bool) {
        let file = File {
            digest: blake3::hash(&bytes).into(),
            size: bytes.len() as u64,
            executable,
            sites: None,
        };
        self.contents.insert(path.clone(), Content::Bytes(bytes));
        self.add(path, Node::File(file));
    }

    pub fn add_link(&mut self, path: TreePath, target: &Path) {
        let target = target.as_os_str().as_encoded_bytes();
        self.add(path, Node::Symlink(target.to_vec()));
    }

    /// Adds at `place` the tree on disk that `manifest` lists.
    pub fn graft(&mut self, place: &Path, manifest: &Manifest, tree: &Path) -> Result<()> {
        for (path, node) in &manifest.entries {
            let new = TreePath::new(place.iter().chain(path.as_path()).collect::<PathBuf>())?;
            let content = Content::Disk(path.under(tree));
            self.contents.insert(new.clone(), content);
            self.add(new, node.clone());
        }
        Ok(())
    }

    pub(crate) fn add_stored(&mut self, path: TreePath, file: File, original: PathBuf, form: Form) {
        self.contents
            .insert(path.clone(), Content::Stored(original, form));
        self.add(path, Node::File(file));
    }

    pub(crate) fn add(&mut self, path: TreePath, node: Node) {
        let entries = &mut self.manifest.entries;
        let folders = path.as_path().ancestors().skip(1).flat_map(TreePath::new);
        for folder in folders {
            if entries.insert(folder, Node::Directory) == Some(Node::Directory) {
                break;
            }
        }
        entries.insert(path, node);
    }

    pub fn id(&self) -> ObjectId {
        self.manifest.id()
    }
}

impl Publisher<'_> {
    pub fn add_tree(&self, tree: &MemoryTree) -> Result<ObjectId> {
        tree.manifest.validate().map_err(|_| Error::Unstorable {
            path: tree.manifest.name.as_str().into(),
            reason: "one of its files lies behind a link that is also part of it",
        })?;
        for (path, content) in &tree.contents {
            if matches!(content, Content::Bytes(bytes) if secrets::key::find(bytes).is_some()) {
                let top = Path::new(tree.manifest.name.as_str());
                return Err(secrets::key::unstorable(path.under(top)));
            }
        }
        self.publish_like(&tree.manifest, tree.like.as_ref(), &|path, listed| {
            Ok(match &tree.contents[path] {
                Content::Bytes(bytes) => Box::new(bytes.as_ref()),
                Content::Disk(file) => Box::new(disk::open_regular(file)?),
                Content::Stored(file, form) => Box::new(listed.open(file, form)?),
            })
        })
    }
}
