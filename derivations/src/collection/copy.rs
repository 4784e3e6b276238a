//! The copy of a collection that lies beside `rstore.lock`.
//!
//! It comes with a list of its contents, whose hash the lock holds. So a changed file is named,
//! and an editor's stray files, lost modes and a checkout's line ends change nothing.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use rstore_core::{ContentHash, IoContext, MemoryTree, TreePath, disk};

use super::{Collection, Entry};
use crate::{Error, Sha256, locks};

pub(crate) const PINNED: &str = "rstore.pinned";
pub(super) const CONTENTS: &str = "rstore.contents";

/// For each path, `file SHA256`, `program SHA256` or `link TARGET`.
type Contents = BTreeMap<String, String>;

impl Collection {
    fn contents(&self) -> Contents {
        let line = |entry: &Entry| match entry {
            Entry::File { bytes, executable } => {
                let kind = if *executable { "program" } else { "file" };
                format!("{kind} {}", Sha256::of(bytes))
            }
            Entry::Link(target) => format!("link {}", target.display()),
        };
        let entries = self.entries.iter();
        entries
            .map(|(path, entry)| (path.display().to_string(), line(entry)))
            .collect()
    }

    /// What a lock knows it by.
    pub fn content_hash(&self) -> ContentHash {
        ContentHash::of(&self.contents())
    }

    /// Adds it to a frozen recipe folder, where `Copy` looks for it.
    pub(crate) fn add_copy_to(&self, tree: &mut MemoryTree, name: &str) -> rstore_core::Result<()> {
        let place = Path::new(PINNED).join(name);
        self.add_to(tree, Path::new(""), &place)?;
        let list = locks::to_text(&self.contents()).into_bytes();
        tree.add_file(TreePath::new(place.join(CONTENTS))?, list.into(), false);
        Ok(())
    }
}

pub(crate) struct Copy<'a> {
    name: &'a str,
    pub folder: PathBuf,
    /// Where a new copy waits until the lock names it.
    staged: PathBuf,
}

impl<'a> Copy<'a> {
    pub fn of(top: &Path, name: &'a str) -> Self {
        Self {
            name,
            folder: top.join(PINNED).join(name),
            staged: top.join(PINNED).join(format!("{name}~new")),
        }
    }

    pub fn read(&self, pinned: ContentHash) -> Result<Collection, Error> {
        let read = |folder| self.read_from(folder, Some(pinned));
        read(&self.folder).or_else(|error| read(&self.staged).or(Err(error)))
    }

    pub fn is_in_place(&self, pinned: ContentHash) -> bool {
        self.read_from(&self.folder, Some(pinned)).is_ok()
    }

    fn read_from(&self, folder: &Path, pinned: Option<ContentHash>) -> Result<Collection, Error> {
        let unsound = |path: &Path, how: &str| {
            let path = path.strip_prefix(".").unwrap_or(path).display();
            Error::advised(
                format!("{path} {how}, so @{}// is not as it is pinned", self.name),
                "restore it from version control or with `rstore lock`, and make changes in rstore.star",
            )
        };
        let read = |path: &Path| {
            let bytes = disk::if_present(fs::read(path)).doing("read", path)?;
            bytes.ok_or_else(|| unsound(path, "is missing"))
        };
        let list = folder.join(CONTENTS);
        let contents = locks::parse::<Contents>(&String::from_utf8_lossy(&read(&list)?)).ok();
        let contents = contents
            .filter(|it| pinned.is_none_or(|pinned| ContentHash::of(it) == pinned))
            .ok_or_else(|| unsound(&list, "lists other files than rstore.lock means"))?;
        let mut entries = BTreeMap::new();
        for (path, line) in contents {
            let file = folder.join(TreePath::new(&path)?.as_path());
            let entry = match line.split_once(' ').unwrap_or_default() {
                ("link", target) => Entry::Link(target.into()),
                (kind, hash) => Entry::File {
                    bytes: as_pinned(read(&file)?, hash.parse()?)
                        .ok_or_else(|| unsound(&file, "has been changed"))?
                        .into(),
                    executable: kind == "program",
                },
            };
            entries.insert(path.into(), entry);
        }
        Collection::new(self.name, entries)
    }

    pub fn stage(&self, collection: &Collection) -> Result<(), Error> {
        disk::remove_tree(&self.staged)?;
        let write = |path: &Path, entry: &Entry| {
            let path = self.staged.join(path);
            disk::create_folders(path.parent().unwrap_or(&path), 0o755)?;
            match entry {
                Entry::Link(target) => std::os::unix::fs::symlink(target, &path),
                Entry::File { bytes, executable } => {
                    let file = disk::create_file(&path, if *executable { 0o755 } else { 0o644 });
                    file.and_then(|mut file| file.write_all(bytes))
                }
            }
            .doing("write", &path)
        };
        let mut entries = collection.entries.iter();
        entries.try_for_each(|(path, entry)| write(path, entry))?;
        let list = locks::to_text(&collection.contents());
        Ok(disk::write_atomically(
            &self.staged.join(CONTENTS),
            list.as_bytes(),
        )?)
    }

    /// Puts the staged copy in place. Returns what `remove` does.
    pub fn commit(&self) -> Result<Option<PathBuf>, Error> {
        let kept = self.remove()?;
        fs::rename(&self.staged, &self.folder).doing("write", &self.folder)?;
        Ok(kept)
    }

    /// A copy that holds someone's work is moved aside instead, to the place that is returned.
    pub fn remove(&self) -> Result<Option<PathBuf>, Error> {
        if !self.folder.exists() {
            return Ok(None);
        }
        let found = Collection::read_folder(self.name, &self.folder);
        let is_untouched = match (self.read_from(&self.folder, None), found) {
            (Ok(listed), Ok(found)) => found
                .entries
                .keys()
                .all(|it| listed.entries.contains_key(it)),
            _ => false,
        };
        let aside = format!("{}~changed-{}", self.name, disk::random_name());
        let aside = self.folder.with_file_name(aside);
        fs::rename(&self.folder, &aside).doing("remove", &self.folder)?;
        if is_untouched {
            disk::remove_tree(&aside)?;
        }
        Ok((!is_untouched).then_some(aside))
    }
}

/// The bytes with this hash, if the file differs from them only in how it was saved.
fn as_pinned(bytes: Vec<u8>, hash: Sha256) -> Option<Vec<u8>> {
    if Sha256::of(&bytes) == hash {
        return Some(bytes);
    }
    let text = String::from_utf8(bytes).ok()?;
    let unix = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let spellings = [unix.replace('\n', "\r\n"), format!("{unix}\n"), unix];
    let mut spellings = spellings.into_iter().map(String::into_bytes);
    spellings.find(|bytes| Sha256::of(bytes) == hash)
}
