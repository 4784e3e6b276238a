//! What a work directory held at one moment, and putting it back that way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use filetime::FileTime;
use rstore_core::{BuildKey, IoContext, Result, TreePath, cbor, disk};
use serde::{Deserialize, Serialize};

const LARGEST_COPY: u64 = 32 << 20;
const ALL_COPIES: u64 = 256 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Listing(BTreeMap<TreePath, Entry>);

type Time = (i64, i64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Entry {
    Folder(u32, Time),
    /// Its size, mode, time and change time. Pipes and sockets count as empty files.
    File(u64, u32, Time, Time),
    Link(std::ffi::OsString),
}

impl Entry {
    fn of(path: &Path, found: &Metadata) -> Result<Self> {
        let time = (found.mtime(), found.mtime_nsec());
        Ok(if found.is_dir() {
            Self::Folder(found.mode(), time)
        } else if found.is_symlink() {
            Self::Link(fs::read_link(path).doing("read", path)?.into())
        } else {
            let changed = (found.ctime(), found.ctime_nsec());
            Self::File(found.len(), found.mode(), time, changed)
        })
    }

    fn at(path: &Path) -> Result<Option<Self>> {
        let found = disk::if_present(path.symlink_metadata()).doing("read", path)?;
        found.map(|found| Self::of(path, &found)).transpose()
    }

    /// A folder's time changes with what it holds, which has entries of its own.
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Folder(mode, _), Self::Folder(other, _)) => mode == other,
            _ => self == other,
        }
    }

    /// The size of a regular file that is small enough to keep a copy of, and when it changed.
    fn copyable(&self) -> Option<(u64, Time)> {
        match *self {
            Self::File(size, mode, _, changed) if size <= LARGEST_COPY => {
                (mode & nix::libc::S_IFMT == nix::libc::S_IFREG).then_some((size, changed))
            }
            _ => None,
        }
    }
}

fn copy_of(path: &TreePath, copies: &Path) -> PathBuf {
    copies.join(BuildKey::of(path).to_string())
}

fn set_mode_and_time(path: &Path, mode: u32, (seconds, nanoseconds): Time) -> Result<()> {
    let time = FileTime::from_unix_time(seconds, nanoseconds as u32);
    filetime::set_symlink_file_times(path, FileTime::now(), time).doing("write", path)?;
    disk::set_mode(path, mode & 0o7777)
}

impl Listing {
    /// Of these folders in `top`.
    pub fn of(top: &Path, folders: &[&str]) -> Result<Self> {
        let mut entries = Vec::new();
        let mut waiting: Vec<PathBuf> = folders.iter().map(PathBuf::from).collect();
        while let Some(inside) = waiting.pop() {
            let path = top.join(&inside);
            let Some(entry) = Entry::at(&path)? else {
                continue;
            };
            if matches!(entry, Entry::Folder(..)) {
                for child in fs::read_dir(&path).doing("list", &path)? {
                    waiting.push(inside.join(child.doing("list", &path)?.file_name()));
                }
            }
            entries.push((TreePath::new(inside)?, entry));
        }
        Ok(Self(entries.into_iter().collect()))
    }

    pub fn read(file: &Path) -> Option<Self> {
        cbor::decode_hashed(&fs::read(file).ok()?).ok()
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        let fresh = file.with_extension("new");
        let written = fs::write(&fresh, cbor::encode(self));
        written
            .and_then(|()| fs::rename(&fresh, file))
            .doing("write", file)
    }

    /// Keeps copies of the files that changed last. They are the ones that the next phase is
    /// likely to change, such as logs, and whose times may be too coarse to show it.
    pub fn copy_newest(&self, count: usize, top: &Path, copies: &Path) -> Result<()> {
        let files = self
            .0
            .iter()
            .filter_map(|(path, entry)| Some((entry.copyable()?, path)));
        let mut files: Vec<_> = files.collect();
        files.sort_unstable_by_key(|((_, changed), _)| std::cmp::Reverse(*changed));
        fs::create_dir_all(copies).doing("create", copies)?;
        let mut total = 0;
        for ((size, _), path) in files.into_iter().take(count) {
            total += size;
            if total > ALL_COPIES {
                break;
            }
            // Without its copy, a file only has to stay as it is. One would part hard links.
            let file = path.under(top);
            if file.symlink_metadata().is_ok_and(|it| it.nlink() == 1) {
                let _ = fs::copy(file, copy_of(path, copies));
            }
        }
        Ok(())
    }

    /// Whether one tree could be a copy of the other.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        let is_same = |(one, other): (&Entry, &Entry)| match (one, other) {
            (Entry::File(size, _, time, _), Entry::File(other_size, _, other_time, _)) => {
                (size, time) == (other_size, other_time)
            }
            (Entry::Folder(..), Entry::Folder(..)) => true,
            _ => one == other,
        };
        self.0.keys().eq(other.0.keys()) && self.0.values().zip(other.0.values()).all(is_same)
    }

    pub fn has(&self, path: &str) -> bool {
        TreePath::new(path).is_ok_and(|path| self.0.contains_key(&path))
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The first entry that is gone, or with `sizes` has another size.
    pub fn first_lost(&self, top: &Path, sizes: bool) -> Option<&TreePath> {
        let is_lost =
            |(path, entry): &(&TreePath, &Entry)| match (path.under(top).symlink_metadata(), entry)
            {
                (Ok(found), Entry::File(size, ..)) => sizes && found.len() != *size,
                (found, _) => found.is_err(),
            };
        self.0.iter().find(is_lost).map(|(path, _)| path)
    }

    /// Undoes all that has happened since, or returns the file that cannot be put back.
    pub fn restore(&self, top: &Path, copies: &Path) -> Result<Option<&TreePath>> {
        // A folder comes before what it holds, so no link is ever followed.
        for (inside, entry) in &self.0 {
            let path = inside.under(top);
            let found = Entry::at(&path)?;
            let copy = copy_of(inside, copies);
            match entry {
                Entry::Folder(mode, _) => {
                    if !matches!(found, Some(Entry::Folder(..))) {
                        disk::remove_tree(&path)?;
                        fs::create_dir(&path).doing("create", &path)?;
                    }
                    disk::set_mode(&path, mode & 0o7777 | 0o700)?;
                    self.remove_additions(inside, &path)?;
                }
                Entry::File(size, mode, time, _)
                    if copy.metadata().is_ok_and(|copy| copy.len() == *size) =>
                {
                    disk::remove_tree(&path)?;
                    fs::copy(&copy, &path).doing("write", &path)?;
                    set_mode_and_time(&path, *mode, *time)?;
                }
                _ if found.as_ref() == Some(entry) => {}
                Entry::File(..) => return Ok(Some(inside)),
                Entry::Link(target) => {
                    disk::remove_tree(&path)?;
                    symlink(target, &path).doing("create", &path)?;
                }
            }
        }
        for (inside, entry) in self.0.iter().rev() {
            if let Entry::Folder(mode, time) = entry {
                set_mode_and_time(&inside.under(top), *mode, *time)?;
            }
        }
        Ok(None)
    }

    fn remove_additions(&self, inside: &TreePath, folder: &Path) -> Result<()> {
        for child in fs::read_dir(folder).doing("list", folder)? {
            let child = child.doing("list", folder)?;
            let name = TreePath::new(inside.as_path().join(child.file_name()));
            if !name.is_ok_and(|name| self.0.contains_key(&name)) {
                disk::remove_tree(&child.path())?;
            }
        }
        Ok(())
    }

    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a TreePath> {
        let differs = |path: &&TreePath| match (self.0.get(path), other.0.get(path)) {
            (Some(one), Some(other)) => !one.is_like(other),
            _ => true,
        };
        self.0
            .keys()
            .chain(other.0.keys())
            .filter(differs)
            .collect()
    }

    /// Takes these paths as `now` has them, with the folders that they lie in.
    pub fn take_edits(&mut self, edited: &BTreeSet<&TreePath>, now: &Self) {
        for path in edited {
            self.0.remove(path);
            if now.0.contains_key(path) {
                let upwards = path.as_path().ancestors().flat_map(TreePath::new);
                for (path, entry) in upwards.filter_map(|path| now.0.get_key_value(&path)) {
                    self.0.insert(path.clone(), entry.clone());
                }
            }
        }
    }

    /// Makes the copies agree with `take_edits`.
    pub fn copy_edits(
        &self,
        edited: &BTreeSet<&TreePath>,
        top: &Path,
        copies: &Path,
    ) -> Result<()> {
        for path in edited {
            disk::remove_tree(&copy_of(path, copies))?;
        }
        let present = edited.iter().filter_map(|path| self.0.get_key_value(path));
        let present = present.map(|(path, entry)| (path.clone(), entry.clone()));
        Self(present.collect()).copy_newest(usize::MAX, top, copies)
    }

    /// Follows a change that left all content alone, for entries that were as listed before it.
    pub fn restamp(&mut self, before: &Self, after: &Self) {
        for (path, entry) in &mut self.0 {
            if before.0.get(path).is_some_and(|it| it.is_like(entry))
                && let Some(now) = after.0.get(path)
            {
                *entry = now.clone();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scramble(top: &Path, random: &mut fastrand::Rng) {
        for _ in 0..random.usize(1..8) {
            let mut path = top.join("build");
            for _ in 0..random.usize(..3) {
                path.push(random.choice(["a", "b"]).unwrap());
                if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                    disk::remove_tree(&path).unwrap();
                    fs::create_dir(&path).unwrap();
                }
            }
            path.push(random.choice(["a", "b", "c"]).unwrap());
            let action = random.u8(..4);
            if action > 0 || !path.symlink_metadata().is_ok_and(|found| found.is_file()) {
                disk::remove_tree(&path).unwrap();
            }
            match action {
                0 | 1 => fs::write(&path, random.u8(100..).to_string()).unwrap(),
                2 => symlink(top.join("outside"), &path).unwrap(),
                _ => {}
            }
        }
    }

    fn content(top: &Path) -> Vec<(TreePath, String)> {
        let entries = Listing::of(top, &["build", "outside"])
            .unwrap()
            .0
            .into_iter();
        let read = |(path, entry): (TreePath, Entry)| match entry {
            Entry::File(_, mode, time, _) => {
                let text = fs::read_to_string(path.under(top)).unwrap();
                (path, format!("{mode} {time:?} {text}"))
            }
            other => (path, format!("{other:?}")),
        };
        entries.map(read).collect()
    }

    #[test]
    fn whatever_a_phase_did_is_undone_and_no_link_is_followed() {
        let mut random = fastrand::Rng::with_seed(18);
        for _ in 0..100 {
            let folder = tempfile::tempdir().unwrap();
            let (top, copies) = (folder.path(), folder.path().join("copies"));
            for name in ["build", "outside", "outside/a"] {
                fs::create_dir(top.join(name)).unwrap();
            }
            scramble(top, &mut random);
            let (listing, before) = (Listing::of(top, &["build"]).unwrap(), content(top));
            listing.copy_newest(64, top, &copies).unwrap();
            for _ in 0..2 {
                scramble(top, &mut random);
                assert_eq!(listing.restore(top, &copies).unwrap(), None);
                assert_eq!(content(top), before);
            }
        }
    }

    #[test]
    fn a_change_to_a_file_without_a_copy_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let (top, copies) = (folder.path(), folder.path().join("copies"));
        fs::write(top.join("f"), "one").unwrap();
        let listing = Listing::of(top, &["f"]).unwrap();
        assert_eq!(listing.restore(top, &copies).unwrap(), None);
        fs::write(top.join("f"), "other").unwrap();
        assert_eq!(
            listing.restore(top, &copies).unwrap().unwrap().to_string(),
            "f"
        );
    }
}
