//! A collection of recipes, such as `@rocm//`: a tree of files that is known by its content.

mod copy;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use include_dir::{Dir, DirEntry, include_dir};
use rstore_core::{IoContext, MemoryTree, TreePath};

use crate::locks::{LOCK, Pins};
use crate::{Engine, Error};
pub(crate) use copy::{Copy, PINNED};

/// The name of rstore's own collection.
pub const ROCM: &str = "rocm";
pub(crate) const FROZEN: &str = "rstore.frozen";
const ABOUT: &str = "collection.toml";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    File {
        bytes: Cow<'static, [u8]>,
        executable: bool,
    },
    Link(PathBuf),
}

/// It is held whole in memory, so that nothing can change between being checked and being used.
#[derive(Debug)]
pub struct Collection {
    /// Folders are implied, as in Git.
    entries: BTreeMap<PathBuf, Entry>,
    pub(crate) engine: Option<Engine>,
    /// Its own lock, which may hold the hashes of its downloads.
    pub(crate) pins: Pins,
}

impl Collection {
    pub fn built_in() -> Arc<Self> {
        static FILES: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/recipes");
        static BUILT_IN: LazyLock<Arc<Collection>> = LazyLock::new(|| {
            let (mut entries, mut folders) = (BTreeMap::new(), vec![&FILES]);
            while let Some(folder) = folders.pop() {
                for entry in folder.entries() {
                    match entry {
                        DirEntry::Dir(inner) => folders.push(inner),
                        DirEntry::File(file) => {
                            let bytes = Cow::Borrowed(file.contents());
                            // The binary keeps no modes.
                            let executable = bytes.starts_with(b"#!");
                            entries.insert(file.path().into(), Entry::File { bytes, executable });
                        }
                    }
                }
            }
            Arc::new(Collection::new(ROCM, entries).expect("the built-in recipes are sound"))
        });
        BUILT_IN.clone()
    }

    /// Leaves out what Git and rstore keep beside recipes.
    pub fn new(name: &str, mut entries: BTreeMap<PathBuf, Entry>) -> Result<Self, Error> {
        let is_clutter = |part: &std::ffi::OsStr| {
            [".git", "__pycache__", FROZEN, PINNED, copy::CONTENTS]
                .contains(&&*part.to_string_lossy())
        };
        entries.retain(|path, _| !path.iter().any(is_clutter));
        for (path, entry) in &entries {
            let is_text = match entry {
                Entry::Link(target) => target.to_str().is_some_and(|text| !text.is_empty()),
                Entry::File { .. } => true,
            };
            let is_plain = TreePath::new(path).is_ok_and(|it| !it.is_root());
            let in_a_file = path.ancestors().skip(1).any(|up| entries.contains_key(up));
            if !is_text || !is_plain || in_a_file || path.to_str().is_none() {
                return Err(Error::advised(
                    format!("@{name}// cannot hold {path:?}"),
                    "each path must be UTF-8, and lead through nothing but the collection's folders",
                ));
            }
        }
        let mut new = Self {
            entries,
            engine: None,
            pins: Pins::default(),
        };
        if let Some(text) = new.text(ABOUT.as_ref()) {
            new.engine = Engine::stated_in(text, &format!("@{name}//{ABOUT}"))?;
        }
        if let Some(text) = new.text(LOCK.as_ref()) {
            new.pins = Pins::parse(text, &format!("@{name}//{LOCK}"))?;
        }
        Ok(new)
    }

    pub(crate) fn read_folder(name: &str, folder: &Path) -> Result<Self, Error> {
        let mut entries = BTreeMap::new();
        for found in walkdir::WalkDir::new(folder).min_depth(1) {
            let found = found.doing("read", folder)?;
            let path = found.path();
            let entry = if found.path_is_symlink() {
                Entry::Link(path.read_link().doing("read", path)?)
            } else if found.file_type().is_file() {
                let mode = path.metadata().doing("read", path)?.permissions().mode();
                Entry::File {
                    bytes: std::fs::read(path).doing("read", path)?.into(),
                    executable: mode & 0o100 != 0,
                }
            } else {
                continue;
            };
            entries.insert(path.strip_prefix(folder).unwrap_or(path).into(), entry);
        }
        Self::new(name, entries)
    }

    pub fn entries(&self) -> &BTreeMap<PathBuf, Entry> {
        &self.entries
    }

    pub(crate) fn text(&self, path: &Path) -> Option<&str> {
        match self.entries.get(path)? {
            Entry::File { bytes, .. } => std::str::from_utf8(bytes).ok(),
            Entry::Link(_) => None,
        }
    }

    /// Its Starlark files, with their text.
    pub(crate) fn code(&self) -> impl Iterator<Item = (&Path, &str)> {
        let paths = self.entries.keys().map(PathBuf::as_path);
        paths
            .filter(|path| path.extension().is_some_and(|it| it == "star"))
            .filter_map(|path| Some((path, self.text(path)?)))
    }

    /// Those of its Starlark files that are meant to be loaded, which lie at its top.
    pub fn labels(&self, name: &str) -> Vec<String> {
        let paths = self.code().map(|(path, _)| path);
        paths
            .filter(|path| path.iter().count() == 1 && *path != Path::new("rstore.star"))
            .map(|path| format!("@{name}//{}", path.display()))
            .collect()
    }

    /// Adds the file or folder `part` to a tree, at `place`. False if there is no such part.
    pub(crate) fn add_to(
        &self,
        tree: &mut MemoryTree,
        part: &Path,
        place: &Path,
    ) -> rstore_core::Result<bool> {
        let from_there = self.entries.range(part.to_owned()..);
        let inside = from_there.map_while(|(path, it)| Some((path.strip_prefix(part).ok()?, it)));
        let mut is_there = false;
        for (path, entry) in inside {
            let path = TreePath::new(place.iter().chain(path).collect::<PathBuf>())?;
            match entry {
                Entry::File { bytes, executable } => {
                    tree.add_file(path, bytes.clone(), *executable)
                }
                Entry::Link(_) if path.is_root() => continue,
                Entry::Link(target) => tree.add_link(path, target),
            }
            is_there = true;
        }
        Ok(is_there)
    }
}
