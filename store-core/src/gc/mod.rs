//! Garbage collection. It runs beside builds, and removes an object whole or not at all.

mod files;
mod links;
mod litter;
mod processes;
mod reach;
mod retire;
mod roots;
mod sizes;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rayon::prelude::*;
use walkdir::WalkDir;

use crate::fs::clock::is_older;
use crate::fs::lock::{Access, Outcome};
use crate::roots::COLLECTION_LOCK;
use crate::{Error, IoContext, Lock, ObjectId, Result, SlurmJob, Store, StoreName, disk};
pub use roots::{Root, RootKind};
pub use sizes::{GenerationSize, ProfileSize, Share};
pub use survey::Survey;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// How long an unfinished build waits for someone to go on with it.
const STALE_AFTER: Duration = DAY.saturating_mul(7);

/// What to give up, beyond what no root keeps. By default, nothing. A generation is retired only
/// if each of `keep`, `older_than` and `max_size` that is given allows it.
pub struct Policy<'a> {
    /// Generations to keep in each profile: the current one, and those that rolling back leads to.
    pub keep: Option<usize>,
    pub older_than: Option<Duration>,
    /// Retire the oldest generations until what is left fits in this many bytes.
    pub max_size: Option<u64>,
    /// How long a replaced generation is safe from all of those.
    pub grace: Duration,
    /// Give up what was needed only to build the live objects.
    pub build_inputs: bool,
    pub job_has_ended: Box<dyn Fn(&SlurmJob) -> bool + 'a>,
}

impl Default for Policy<'_> {
    fn default() -> Self {
        Self {
            keep: None,
            older_than: None,
            max_size: None,
            grace: Duration::ZERO,
            build_inputs: false,
            job_has_ended: Box::new(|_| false),
        }
    }
}

impl Policy<'_> {
    fn is_stale(&self, file: &Path, now: u64) -> bool {
        self.build_inputs || is_older(file, self.older_than.unwrap_or(STALE_AFTER), now)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Space {
    pub bytes: u64,
    pub inodes: u64,
}

/// What a collection removes.
pub struct Collection<'a> {
    pub retired: Vec<(StoreName, u32)>,
    /// Each before all that it refers to.
    pub objects: Vec<ObjectId>,
    pub litter: Vec<PathBuf>,
    /// Less the files that live objects share.
    pub freed: Space,
    pub survey: Survey<'a>,
}

/// Finds what no root keeps, and removes it.
#[derive(Clone, Copy)]
pub struct Collector<'a> {
    pub(crate) store: &'a Store,
}

impl Store {
    pub fn collector(&self) -> Collector<'_> {
        Collector { store: self }
    }
}

impl<'a> Collector<'a> {
    /// What `collect` would remove now. Writes nothing.
    pub fn plan_collection(&self, policy: &Policy<'_>) -> Result<Collection<'a>> {
        self.plan_from(self.survey(policy)?, policy)
    }

    fn plan_from(&self, mut survey: Survey<'a>, policy: &Policy<'_>) -> Result<Collection<'a>> {
        let retired = survey.retire(policy)?;
        let live = survey.reach(&survey.roots)?;
        tracing::debug!("{} roots keep {} objects", survey.roots.len(), live.len());
        // Both come before an object does, so a folder with neither is someone's copy.
        let is_ours = |id: &&ObjectId| {
            self.store.layout.object_record(id).exists() || self.store.layout.manifest(id).exists()
        };
        let dead = survey.objects.difference(&live).filter(is_ours);
        let objects = self.store.referrers_first(dead.cloned().collect());
        let litter = survey.litter(policy, &live, &objects)?;
        let trees = objects.iter().flat_map(|id| self.parts_of(id));
        Ok(Collection {
            freed: space_only_in(trees.chain(litter.clone()).collect()),
            retired,
            objects,
            litter,
            survey,
        })
    }

    /// Collects. `decided` is called before anything is removed, while no root can be taken.
    ///
    /// Returns with the collection the litter that could not be removed, such as another user's.
    pub fn collect(
        &self,
        policy: &Policy<'_>,
        decided: impl FnOnce(&Collection<'_>),
    ) -> Result<(Collection<'a>, Vec<PathBuf>)> {
        let ended_jobs = self.ended_jobs(policy)?;
        let lock = self.stop_new_roots()?;
        let survey = self.survey_at(policy, self.store.now()?, &ended_jobs)?;
        let mut collection = self.plan_from(survey, policy)?;
        decided(&collection);
        // Nothing below makes a file, so it works on a full disk.
        for (profile, number) in &collection.retired {
            let link = self.store.layout.generation(profile, *number);
            disk::remove_tree(&link)?;
            disk::flush_parent(&link)?;
        }
        // Under the lock: a process that starts now could take any of it up.
        let litter = collection.litter.par_iter();
        let stuck: Vec<PathBuf> = litter
            .filter(|path| disk::remove_tree(path).is_err())
            .cloned()
            .collect();
        let left = space_only_in(stuck.clone());
        collection.freed.bytes = collection.freed.bytes.saturating_sub(left.bytes);
        collection.freed.inodes = collection.freed.inodes.saturating_sub(left.inodes);
        let leases: Vec<PathBuf> = collection
            .objects
            .iter()
            .flat_map(|id| self.store.borrowing().lease_of(id))
            .collect();
        let mut aside = Vec::new();
        for id in &collection.objects {
            for tree in [self.store.layout.twin(id), self.store.layout.object(id)] {
                let name = format!("{}{}", disk::TEMPORARY, disk::random_name());
                let place = tree.with_file_name(name);
                let moved = disk::if_present(fs::rename(&tree, &place)).doing("remove", &tree)?;
                aside.extend(moved.map(|()| place));
            }
        }
        if !aside.is_empty() {
            // Or a power cut could bring an object back half empty, or without its manifest.
            disk::flush(&self.store.layout.objects())?;
            let _ = disk::flush(&self.store.layout.twins());
        }
        for id in &collection.objects {
            disk::remove_tree(&self.store.layout.manifest(id))?;
        }
        // Where the upstream is mounted read-only, its own collector finds that the link has gone.
        leases.iter().for_each(|lease| drop(fs::remove_file(lease)));
        drop(lock);
        if !aside.is_empty() {
            aside
                .par_iter()
                .try_for_each(|tree| disk::remove_tree(tree))?;
            // Its rows are only hints, so a disk that is still full does no harm.
            let _ = self.store.index().unindex(&collection.objects);
        }
        Ok((collection, stuck))
    }

    fn stop_new_roots(&self) -> Result<Lock> {
        match self
            .store
            .locks()
            .take_lock(COLLECTION_LOCK, Access::Exclusive, true)?
        {
            (lock, Outcome::Taken) if !self.store.locks().locks_stay_on_host()? => Ok(lock),
            _ => Err(Error::NoLocks(self.store.layout.root().to_owned())),
        }
    }

    fn parts_of(&self, id: &ObjectId) -> [PathBuf; 3] {
        [
            self.store.layout.object(id),
            self.store.layout.twin(id),
            self.store.layout.manifest(id),
        ]
    }
}

/// The room taken by the files all of whose names lie in these trees.
fn space_only_in(trees: Vec<PathBuf>) -> Space {
    let found = trees.par_iter().flat_map_iter(|tree| {
        let entries = WalkDir::new(tree)
            .follow_root_links(false)
            .into_iter()
            .flatten();
        let about = entries.flat_map(|entry| entry.path().symlink_metadata());
        about.map(|file| {
            (
                file.ino(),
                if file.is_dir() { 1 } else { file.nlink() },
                file.blocks(),
            )
        })
    });
    let mut names: HashMap<u64, u64> = HashMap::new();
    let mut space = Space::default();
    for (inode, links, blocks) in found.collect::<Vec<(u64, u64, u64)>>() {
        let seen = names.entry(inode).or_default();
        *seen += 1;
        if *seen == links {
            space.bytes += blocks * 512;
            space.inodes += 1;
        }
    }
    space
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length
        && text
            .bytes()
            .all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}
