//! Finding every root but the profiles' generations.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::is_hex;
use super::{DAY, Policy};
use crate::Collector;
use crate::fs::clock::is_older;
use crate::fs::lock::{self, Access, Outcome};
use crate::{BuildKey, Claim, DerivationHash, Error, IoContext, ObjectId, Result, SlurmJob, disk};

/// How long a shell's lease lasts for a collector that cannot see the shell.
const UNSEEN_SHELL: Duration = DAY.saturating_mul(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RootKind {
    Generation,
    Module,
    Pin,
    Lease,
    Borrower,
    Link,
    Process,
    Build,
}

impl std::fmt::Display for RootKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

#[derive(Clone, Debug)]
pub struct Root {
    pub kind: RootKind,
    pub name: String,
    pub objects: BTreeSet<ObjectId>,
    pub owner: Option<u32>,
    /// When a lease ends.
    pub until: Option<u64>,
    /// The derivations as whose outputs it keeps objects, where it knows.
    pub(super) derivations: Vec<(ObjectId, DerivationHash)>,
    pub(super) file: Option<PathBuf>,
    /// The second file of a link.
    pub(super) anchor: Option<PathBuf>,
    /// It keeps nothing any more, and its file is litter.
    pub(super) ended: bool,
}

impl Root {
    pub fn owner_name(&self) -> Option<String> {
        let user = nix::unistd::User::from_uid(self.owner?.into())
            .ok()
            .flatten();
        Some(user.map_or(self.owner?.to_string(), |user| user.name))
    }

    pub(super) fn new(kind: RootKind, name: String, objects: BTreeSet<ObjectId>) -> Self {
        Self {
            kind,
            name,
            objects,
            owner: None,
            until: None,
            derivations: Vec::new(),
            file: None,
            anchor: None,
            ended: false,
        }
    }

    pub(super) fn in_file(
        kind: RootKind,
        name: String,
        objects: BTreeSet<ObjectId>,
        file: PathBuf,
    ) -> Self {
        Self {
            owner: file.symlink_metadata().ok().map(|found| found.uid()),
            file: Some(file),
            ..Self::new(kind, name, objects)
        }
    }

    /// A short name to drop it by. Generations and running processes have none.
    pub fn id(&self) -> Option<String> {
        let file = self
            .file
            .as_ref()
            .filter(|_| self.kind != RootKind::Process)?;
        Some(blake3::hash(file.file_name()?.as_encoded_bytes()).to_hex()[..8].to_owned())
    }
}

/// The files in a folder that are named `OBJECT@…`.
pub(super) fn named_files(folder: &Path) -> Result<Vec<(PathBuf, ObjectId)>> {
    let with_object =
        |name: String| Some((folder.join(&name), name.split_once('@')?.0.parse().ok()?));
    let names = disk::names_in(folder)?.into_iter();
    Ok(names.filter_map(with_object).collect())
}

/// A list that cannot be read stops the collection, since it might name anything.
fn listed_objects(file: &Path) -> Result<BTreeSet<ObjectId>> {
    let bytes = disk::if_present(fs::read(file)).doing("read", file)?;
    let bytes = bytes.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes)
        .lines()
        .flat_map(str::parse)
        .collect())
}

impl Collector<'_> {
    /// The leases' jobs that are over. Slurm may be slow, so it is asked before any lock is taken.
    pub(super) fn ended_jobs(&self, policy: &Policy<'_>) -> Result<BTreeSet<SlurmJob>> {
        let leases = named_files(&self.store.layout.leases())?.into_iter();
        let jobs = leases.filter_map(|(file, _)| match Claim::read(&file)? {
            Claim::Job(job) => Some(job),
            _ => None,
        });
        let mut jobs: BTreeSet<SlurmJob> = jobs.collect();
        jobs.retain(|job| (policy.job_has_ended)(job));
        Ok(jobs)
    }

    pub(super) fn filed_roots(
        &self,
        policy: &Policy<'_>,
        now: u64,
        ended_jobs: &BTreeSet<SlurmJob>,
    ) -> Result<Vec<Root>> {
        let mut found = self.link_roots()?;
        found.extend(self.claim_roots(now, ended_jobs)?);
        found.extend(self.running_roots()?);
        found.extend(self.unfinished_roots(policy, now)?);
        Ok(found)
    }

    fn claim_roots(&self, now: u64, ended_jobs: &BTreeSet<SlurmJob>) -> Result<Vec<Root>> {
        let mut found = Vec::new();
        for (folder, kind) in [
            (self.store.layout.claims(), RootKind::Pin),
            (self.store.layout.leases(), RootKind::Lease),
        ] {
            for (file, id) in named_files(&folder)? {
                let mut root =
                    Root::in_file(kind, id.name.to_string(), [id.clone()].into(), file.clone());
                match Claim::read(&file) {
                    Some(Claim::Module(module)) if kind == RootKind::Pin => {
                        (root.kind, root.name) = (RootKind::Module, module);
                    }
                    Some(Claim::Lease(until)) => {
                        (root.until, root.ended) = (Some(until), until <= now);
                    }
                    Some(Claim::Job(job)) => {
                        let which = if job.and_earlier { "jobs up to" } else { "job" };
                        root.name = format!("{which} {}", job.id.escape_debug());
                        root.ended = ended_jobs.contains(&job);
                    }
                    Some(Claim::Shell(shell)) => {
                        root.name = format!("shell {} on {}", shell.pid, shell.host);
                        root.ended = (shell.has_ended())
                            .unwrap_or_else(|| is_older(&file, UNSEEN_SHELL, now));
                    }
                    Some(Claim::Borrower(borrower)) => {
                        root.kind = RootKind::Borrower;
                        root.name = format!(
                            "{} for {}",
                            id.name,
                            borrower.store.to_string_lossy().escape_debug()
                        );
                        root.ended = borrower.has_let_go(&id);
                    }
                    _ => {}
                }
                let name = file.file_name().unwrap_or_default();
                root.ended |= self.store.layout.dropped_leases().join(name).exists();
                found.push(root);
            }
        }
        Ok(found)
    }

    fn running_roots(&self) -> Result<Vec<Root>> {
        let mut found = Vec::new();
        let mut names = disk::names_in(&self.store.layout.process_roots())?;
        names.retain(|name| {
            name.rsplit_once('-')
                .is_some_and(|(_, random)| is_hex(random, 16))
        });
        for name in names {
            let path = self.store.layout.process_roots().join(&name);
            let Some(file) = disk::if_present(File::open(&path)).doing("read", &path)? else {
                continue;
            };
            let ended = lock::lock_byte(&file, &path, 0, Access::Shared, false)? == Outcome::Taken;
            let (name, objects) = (format!("rstore {name}"), listed_objects(&path)?);
            found.push(Root {
                ended,
                ..Root::in_file(RootKind::Process, name, objects, path)
            });
        }
        Ok(found)
    }

    fn unfinished_roots(&self, policy: &Policy<'_>, now: u64) -> Result<Vec<Root>> {
        let (mut found, owned) = (Vec::new(), self.owned_work(now));
        for name in disk::names_in(&self.store.layout.unfinished())? {
            let Ok(key) = name.parse::<BuildKey>() else {
                continue;
            };
            let file = self.store.layout.unfinished().join(&name);
            let is_running = owned.contains(&key)
                || self
                    .store
                    .locks()
                    .take_lock(&name, Access::Shared, false)?
                    .1
                    == Outcome::Busy;
            found.push(Root {
                ended: !is_running && policy.is_stale(&file, now),
                ..Root::in_file(RootKind::Build, name, listed_objects(&file)?, file)
            });
        }
        Ok(found)
    }

    /// Ends a root, whoever took it.
    pub fn drop_root(&self, root: &Root) -> Result<()> {
        let Some(file) = root.file.as_ref().filter(|_| root.id().is_some()) else {
            return Err(Error::NotThere {
                problem: format!("{} cannot be dropped", root.name),
                hint: "`rstore gc --keep N` retires generations".to_owned(),
            });
        };
        root.anchor
            .iter()
            .try_for_each(|it| disk::remove_tree(it))?;
        match (disk::remove_tree(file), file.file_name()) {
            // Only its owner may remove a file from the folder that all can write.
            (Err(_), Some(name)) if file.starts_with(self.store.layout.leases()) => self
                .store
                .write_file(&self.store.layout.dropped_leases().join(name), b""),
            (removed, _) => removed,
        }
    }
}
