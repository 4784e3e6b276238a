//! Rehashing an object against its manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use rayon::prelude::*;

use crate::tree::content::{self, Content};
use crate::tree::manifest::{File, Node};
use crate::tree::relocate::{Form, Relocated};
use crate::tree::seal;
use crate::tree::skeleton::FILE_TIME;
use crate::{Error, Manifest, ObjectId, Result, Store, TreePath, disk};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    pub path: PathBuf,
    pub kind: DamageKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DamageKind {
    Missing,
    Changed,
    Mode,
    Extra,
    Unreadable(String),
}

impl fmt::Display for DamageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("missing"),
            Self::Changed => f.write_str("changed"),
            Self::Mode => f.write_str("wrong executable bit"),
            Self::Extra => f.write_str("not part of the object"),
            Self::Unreadable(reason) => write!(f, "unreadable: {reason}"),
        }
    }
}

/// Compares objects with their manifests, and mends them.
#[derive(Clone, Copy)]
pub struct Verifier<'a> {
    pub(crate) store: &'a Store,
}

impl Store {
    pub fn verifier(&self) -> Verifier<'_> {
        Verifier { store: self }
    }
}

impl Verifier<'_> {
    /// Keeps damage from spreading to a cache or an image.
    pub(crate) fn require_sound(&self, id: &ObjectId) -> Result<()> {
        self.verify(id)?.pop().map_or(Ok(()), |damage| {
            Err(Error::Damaged {
                path: damage.path,
                reason: damage.kind.to_string(),
            })
        })
    }

    /// Everything that is wrong with an object, its twin, its manifest or its record.
    pub fn verify(&self, id: &ObjectId) -> Result<Vec<Damage>> {
        self.inspect(id, true)
    }

    /// As `verify`, by names and sizes alone.
    pub fn compare(&self, id: &ObjectId) -> Result<Vec<Damage>> {
        self.inspect(id, false)
    }

    /// A quicker look still: removing or adding a file changes its folder's time.
    pub fn seems_untouched(&self, id: &ObjectId) -> bool {
        if let Some(lender) = self.store.lender(id) {
            return lender.verifier().seems_untouched(id);
        }
        // A folder's links count its subfolders, but not on every file system.
        let objects = self.store.layout.objects().metadata();
        let links_count = objects.is_ok_and(|it| it.nlink() > 2);
        let twin = Some(self.store.layout.twin(id)).filter(|twin| twin.exists());
        let mut trees = [self.store.path(id)].into_iter().chain(twin);
        trees.all(|tree| has_sealed_times(&tree, links_count).unwrap_or(false))
    }

    fn inspect(&self, id: &ObjectId, rehash: bool) -> Result<Vec<Damage>> {
        let damage = |path: PathBuf, kind: DamageKind| Damage { path, kind };
        if !self.store.contains(id) {
            return Ok(vec![damage(self.store.path(id), DamageKind::Missing)]);
        }
        if let Some(lender) = self.store.lender(id) {
            return lender.verifier().inspect(id, rehash);
        }
        let (manifest, record) = match self.store.manifest_and_record(id) {
            Err(Error::Damaged { path, reason }) => {
                return Ok(vec![damage(path, DamageKind::Unreadable(reason))]);
            }
            other => other?,
        };
        let on_disk = self.store.form_of(id);
        let mut found = check_tree(&manifest, &self.store.path(id), &on_disk, |_| rehash)?;
        let twin = self.store.layout.twin(id);
        if twin.exists() {
            // Its other files are the object's own inodes.
            let logical = Form::logical(id.hash);
            found.extend(check_tree(&manifest, &twin, &logical, |file| {
                rehash && file.mentions_store()
            })?);
        }
        if self.store.object_record(id).ok() != Some(record) {
            found.push(damage(
                self.store.layout.object_record(id),
                DamageKind::Changed,
            ));
        }
        Ok(found)
    }

    /// Verifies these objects and all that they refer to. Returns how many that is, and the
    /// damaged ones.
    pub fn verify_closure(
        &self,
        tops: BTreeSet<ObjectId>,
    ) -> Result<(usize, BTreeMap<ObjectId, Vec<Damage>>)> {
        let mut waiting: Vec<ObjectId> = tops.iter().cloned().collect();
        let mut all = tops;
        while let Some(id) = waiting.pop() {
            // A damaged record is reported below, and must not hide the other objects.
            let references = self
                .store
                .object_record(&id)
                .map(|record| record.references)
                .unwrap_or_default();
            waiting.extend(
                references
                    .into_iter()
                    .filter(|reference| all.insert(reference.clone())),
            );
        }
        // Twice, since a collector may have taken it away during the first look.
        let verdicts = all.par_iter().map(|id| match self.verify(id) {
            Ok(found) if found.is_empty() => Ok((id.clone(), found)),
            _ => Ok((id.clone(), self.verify(id)?)),
        });
        let mut damaged: BTreeMap<ObjectId, Vec<Damage>> = verdicts.collect::<Result<_>>()?;
        damaged.retain(|_, found| !found.is_empty());
        Ok((all.len(), damaged))
    }

    /// As `verify_closure` of every object, except that one collected meanwhile is no damage.
    pub fn verify_all(&self) -> Result<(usize, BTreeMap<ObjectId, Vec<Damage>>)> {
        let (count, mut damaged) = self.verify_closure(self.store.objects()?)?;
        if !damaged.is_empty() {
            let objects = self.store.objects()?;
            let records = objects.iter().flat_map(|id| self.store.object_record(id));
            let needed: BTreeSet<ObjectId> = records.flat_map(|it| it.references).collect();
            damaged.retain(|id, _| objects.contains(id) || needed.contains(id));
            // Another process may have brought one back.
            damaged.retain(|id, _| !self.verify(id).is_ok_and(|found| found.is_empty()));
        }
        Ok((count, damaged))
    }

    /// The records of builds that cannot be read. With `repair` they are forgotten, and the
    /// next build makes them again.
    pub fn verify_records(&self, repair: bool) -> Result<Vec<Damage>> {
        let mut found = Vec::new();
        let mut note = |result: Result<()>| match result {
            Err(Error::Damaged { path, reason }) => {
                found.push(Damage {
                    path: path.clone(),
                    kind: DamageKind::Unreadable(reason),
                });
                Ok(repair.then_some(path))
            }
            other => other.map(|()| None),
        };
        for key in disk::names_in(&self.store.layout.build_records())?
            .iter()
            .flat_map(|name| name.parse())
        {
            note(self.store.records().built(key).map(drop))?
                .map_or(Ok(()), |path| disk::remove_tree(&path))?;
        }
        for id in self.store.objects()? {
            while let Some(path) = note(self.store.records().realisations(&id).map(drop))? {
                disk::remove_tree(&path)?;
            }
            // Not removed: that it is there says that the object needs checks.
            while let Some(path) = note(self.store.records().provenance(&id).map(drop))? {
                self.store
                    .write_json(&path, &crate::Provenance::default())?;
            }
        }
        Ok(found)
    }

    /// Makes an object again from its own sound files and from other objects' copies of the
    /// rest. False when some file's bytes are nowhere in the store.
    pub fn repair(&self, id: &ObjectId) -> Result<bool> {
        let manifest = match self.store.manifest(id) {
            Err(Error::Damaged { .. } | Error::Missing(_)) => return Ok(false),
            other => other?,
        };
        let on_disk = self.store.form_of(id);
        let published = self.store.publisher().publish(&manifest, &|path, file| {
            let place = path.under(&self.store.path(id));
            // Asked first, so that no damaged file is copied only to be thrown away.
            let damage = check_file(&place, file, &on_disk);
            content::require(matches!(damage, None | Some(DamageKind::Mode)))?;
            let input = file.open(&place, &on_disk);
            Ok(Box::new(input.map_err(|_| io::ErrorKind::InvalidData)?))
        });
        match published {
            Err(Error::WrongContent { .. } | Error::Missing(_)) => Ok(false),
            other => other.map(|_| true),
        }
    }
}

/// Most files lie in folders that have no subfolder, and those need not be listed.
fn has_sealed_times(folder: &Path, links_count: bool) -> io::Result<bool> {
    let found = folder.symlink_metadata()?;
    let is_as_sealed = !found.is_dir() || found.modified()? == UNIX_EPOCH + FILE_TIME;
    if !is_as_sealed || !found.is_dir() || (links_count && found.nlink() == 2) {
        return Ok(is_as_sealed);
    }
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() && !has_sealed_times(&entry.path(), links_count)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn check_tree(
    manifest: &Manifest,
    root: &Path,
    form: &Form,
    rehash: impl Fn(&File) -> bool + Sync,
) -> Result<Vec<Damage>> {
    let entries: Vec<(&TreePath, &Node)> = manifest.entries.iter().collect();
    // A few large files are most of the work, so no thread may claim many entries at once.
    let listed = entries.into_par_iter().with_max_len(64);
    let listed = listed.filter_map(|(path, node)| {
        let path = path.under(root);
        let kind = match node {
            Node::File(file) if rehash(file) => check_file(&path, file, form),
            Node::File(file) => {
                let size = form.size_of(file.size, file.sites.as_deref());
                judge(
                    path.symlink_metadata()
                        .map(|found| found.is_file() && found.len() == size),
                )
            }
            Node::Directory => judge(path.symlink_metadata().map(|found| found.is_dir())),
            Node::Symlink(target) => {
                judge(fs::read_link(&path).map(|found| found.as_os_str().as_bytes() == target))
            }
        }?;
        Some(Damage { path, kind })
    });
    let mut found: Vec<Damage> = listed.collect();
    for entry in seal::walk(root, |_| true) {
        let (path, _) = entry?;
        if !manifest.entries.contains_key(&path) {
            found.push(Damage {
                path: path.under(root),
                kind: DamageKind::Extra,
            });
        }
    }
    Ok(found)
}

pub(crate) fn check_file(path: &Path, file: &File, form: &Form) -> Option<DamageKind> {
    let mut executable = file.executable;
    let same = disk::open_regular(path).and_then(|input| {
        let metadata = input.metadata()?;
        let sites = file.sites.as_deref();
        if !metadata.is_file() || metadata.len() != form.size_of(file.size, sites) {
            return Ok(false);
        }
        executable = metadata.permissions().mode() & 0o100 != 0;
        let input = Relocated::new(input, sites, form);
        Ok(file.digest == content::digest(file.size, &|start, length| input.piece(start, length))?)
    });
    judge(same).or((executable != file.executable).then_some(DamageKind::Mode))
}

fn judge(same: io::Result<bool>) -> Option<DamageKind> {
    match same {
        Ok(true) => None,
        Ok(false) => Some(DamageKind::Changed),
        Err(error) if content::is_mismatch(&error) => Some(DamageKind::Changed),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Some(DamageKind::Missing),
        Err(error) => Some(DamageKind::Unreadable(error.to_string())),
    }
}

#[test]
fn a_changed_folder_is_seen_at_any_depth() {
    let top = tempfile::tempdir().unwrap();
    let folders = ["", "a", "a/leaf", "b"].map(|it| top.path().join(it));
    let seal = |folder: &PathBuf| crate::tree::skeleton::set_time(folder).unwrap();
    folders.iter().try_for_each(fs::create_dir_all).unwrap();
    folders.iter().for_each(seal);
    for (links_count, file) in [(true, "x"), (false, "y")] {
        for folder in &folders {
            assert!(has_sealed_times(top.path(), links_count).unwrap());
            fs::write(folder.join(file), "").unwrap();
            assert!(!has_sealed_times(top.path(), links_count).unwrap());
            seal(folder);
        }
    }
}
