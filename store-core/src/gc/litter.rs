//! What a store gathers beside objects: half-made files, work directories, logs, downloads.
//!
//! People keep files of their own in a store's folders, so only a name of a shape that rstore
//! gives is ever litter.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::is_hex;
use super::{DAY, Policy, RootKind, Survey};
use crate::Collector;
use crate::disk::{self, TEMPORARY};
use crate::fs::clock::is_older;
use crate::fs::lock::{Access, Outcome};
use crate::{BuildKey, ObjectId, Result, StoreName};

/// A build refreshes its `owner` file every few seconds, and NFS may show it a minute late.
const OWNER_SILENCE: Duration = Duration::from_secs(120);

/// The entries of a folder whose names pass `test`.
fn matching(folder: &Path, test: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    let names = disk::names_in(folder)?.into_iter();
    let names = names.filter(|name| test(name));
    Ok(names.map(|name| folder.join(name)).collect())
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|it| it.to_str()).unwrap_or("")
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// `KEY-NAME`, or `KEY-TOKEN-NAME` while it is in use.
fn key_of_work(name: &str) -> Option<BuildKey> {
    name.split_once('-')?.0.parse().ok()
}

fn key_of_log(name: &str) -> Option<BuildKey> {
    let stem = name.strip_suffix(".log")?;
    stem.strip_suffix(".check").unwrap_or(stem).parse().ok()
}

/// A pinned file or a part of one, or a stretch of a cache's pack.
fn is_download(name: &str) -> bool {
    let digest = name.strip_prefix("packs-").unwrap_or(name).get(..64);
    name.starts_with(TEMPORARY) || digest.is_some_and(|digest| is_hex(digest, 64))
}

/// `jobs-TIME-RANDOM`.
fn is_submission(name: &str) -> bool {
    let parts = name.strip_prefix("jobs-").and_then(|it| it.split_once('-'));
    parts.is_some_and(|(time, random)| time.parse::<u32>().is_ok() && is_hex(random, 4))
}

impl Collector<'_> {
    /// The builds whose work directory some host is using, whatever the locks say.
    pub(super) fn owned_work(&self, now: u64) -> HashSet<BuildKey> {
        // Closed to those who only read the store.
        let all = matching(&self.store.layout.work(), |_| true).unwrap_or_default();
        let owned = all.iter().filter(|folder| {
            let owner = folder.join("owner");
            owner.exists() && !is_older(&owner, OWNER_SILENCE, now)
        });
        owned.filter_map(|it| key_of_work(name_of(it))).collect()
    }
}

impl Survey<'_> {
    pub(super) fn litter(
        &self,
        policy: &Policy<'_>,
        live: &BTreeSet<ObjectId>,
        dead: &[ObjectId],
    ) -> Result<Vec<PathBuf>> {
        let layout = &self.store.layout;
        let ended = self.ended.iter();
        let mut litter: Vec<PathBuf> = ended.filter_map(|root| root.file.clone()).collect();
        let running = self.filed_as(RootKind::Process);
        let is_orphan = |name: &str| {
            let owned = name.strip_prefix(TEMPORARY);
            owned.is_some_and(|owned| !running.iter().any(|owner| owned.starts_with(owner)))
        };
        litter.extend(matching(&layout.objects(), is_orphan)?);
        litter.extend(matching(&layout.twins(), is_orphan)?);
        litter.extend(matching(&layout.work(), is_orphan).unwrap_or_default());
        // These name no owner, but are written in moments.
        for folder in layout.record_folders() {
            let files = matching(&folder, |name| name.starts_with(TEMPORARY))?;
            litter.extend(files.into_iter().filter(|it| is_older(it, DAY, self.now)));
        }
        let unfinished = self.filed_as(RootKind::Build).into_iter();
        let mut unfinished: HashSet<BuildKey> = unfinished.flat_map(str::parse).collect();
        unfinished.extend(self.store.collector().owned_work(self.now));
        litter.extend(self.abandoned_work(&unfinished)?);
        // A running rstore may be using any of these.
        if running.is_empty() {
            litter.extend(matching(&layout.downloads(), is_download)?);
            if policy.build_inputs {
                let is_cache = |name: &str| name.parse().is_ok_and(|name| self.was_built(&name));
                let caches = matching(&layout.compiler_caches(), is_cache)?;
                litter.extend(caches.into_iter().filter(|it| is_folder(it)));
            }
        }
        for folder in matching(&layout.submissions(), is_submission)? {
            let has_jobs = live.iter().any(|id| id.name.as_str() == name_of(&folder));
            litter.extend((!has_jobs && policy.is_stale(&folder, self.now)).then_some(folder));
        }
        let (wanted, done_with) = (self.logs_of(live), self.logs_of(dead));
        let packages = matching(&layout.logs(), |name| name.parse::<StoreName>().is_ok())?;
        for folder in packages.iter().filter(|it| is_folder(it)) {
            let is_over = |name: &str| key_of_log(name).is_some_and(|it| !unfinished.contains(&it));
            for log in matching(folder, is_over)? {
                let is_stale = || running.is_empty() && policy.is_stale(&log, self.now);
                let goes = !wanted.contains(&log) && (done_with.contains(&log) || is_stale());
                litter.extend(goes.then_some(log));
            }
        }
        Ok(litter)
    }

    /// The names of the files of one kind of root.
    fn filed_as(&self, kind: RootKind) -> Vec<&str> {
        let roots = self.roots.iter().filter(|root| root.kind == kind);
        roots
            .flat_map(|root| &root.file)
            .map(|it| name_of(it))
            .collect()
    }

    /// Whether a build of this name has ever ended well here, or has left a log.
    fn was_built(&self, name: &StoreName) -> bool {
        let layout = &self.store.layout;
        let logs = matching(&layout.logs_of(name), |log| key_of_log(log).is_some());
        layout.last_build(name).is_file() || logs.is_ok_and(|logs| !logs.is_empty())
    }

    fn abandoned_work(&self, unfinished: &HashSet<BuildKey>) -> Result<Vec<PathBuf>> {
        let mut abandoned = Vec::new();
        for path in matching(&self.store.layout.work(), |_| true).unwrap_or_default() {
            if let Some(key) = key_of_work(name_of(&path))
                && !unfinished.contains(&key)
                && is_folder(&path)
                && (self
                    .store
                    .locks()
                    .take_lock(&key.to_string(), Access::Shared, false)?)
                .1 != Outcome::Busy
            {
                abandoned.push(path);
            }
        }
        Ok(abandoned)
    }

    fn logs_of<'a>(&self, ids: impl IntoIterator<Item = &'a ObjectId>) -> HashSet<PathBuf> {
        let logs = ids
            .into_iter()
            .flat_map(|id| self.store.records().logs_of(id));
        logs.flatten().collect()
    }
}
