//! What a store gathers beside objects: half-made files, work directories, logs, downloads.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::survey::Live;
use super::{DAY, Policy, Root, RootKind, Survey, is_older};
use crate::disk::{self, TEMPORARY};
use crate::lock::{Access, Outcome};
use crate::{ObjectId, Result};

fn paths_in(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let names = disk::names_in(folder)?.into_iter();
    Ok(names
        .map(|name| (name.clone(), folder.join(name)))
        .collect())
}

impl Survey<'_> {
    pub(super) fn litter(
        &self,
        policy: &Policy<'_>,
        live: &Live,
        dead: &[ObjectId],
    ) -> Result<Vec<PathBuf>> {
        let (store, layout) = (self.store, &self.store.layout);
        let filed_as = |kind: RootKind| -> Vec<&str> {
            let roots = self.roots.iter().filter(|root| root.kind == kind);
            roots
                .filter_map(|root| root.file.as_ref()?.file_name()?.to_str())
                .collect()
        };
        let (running, unfinished) = (filed_as(RootKind::Process), filed_as(RootKind::Build));
        let is_orphan = |name: &str| {
            let owned = name.strip_prefix(TEMPORARY);
            owned.is_some_and(|owned| !running.iter().any(|owner| owned.starts_with(owner)))
        };
        let is_unfinished = |name: &str| unfinished.iter().any(|key| name.starts_with(key));

        let file_of = |root: &Root| root.file.clone();
        let mut litter: Vec<PathBuf> = self.ended.iter().filter_map(file_of).collect();
        for folder in [layout.objects(), layout.twins()] {
            let orphans = paths_in(&folder)?
                .into_iter()
                .filter(|(name, _)| is_orphan(name));
            litter.extend(orphans.map(|(_, path)| path));
        }
        // These name no owner, but are written in moments.
        for folder in layout.record_folders() {
            let files = paths_in(&folder)?.into_iter();
            let old =
                files.filter(|(name, path)| name.starts_with(TEMPORARY) && is_older(path, DAY));
            litter.extend(old.map(|(_, path)| path));
        }
        // Closed to those who only read the store.
        for (name, path) in paths_in(&layout.work()).unwrap_or_default() {
            let is_litter = match name.split_once('-') {
                Some((key, _)) if !name.starts_with(TEMPORARY) => {
                    !is_unfinished(key)
                        && store.take_lock(key, Access::Shared, false)?.1 != Outcome::Busy
                }
                _ => is_orphan(&name),
            };
            litter.extend(is_litter.then_some(path));
        }
        // A running rstore may be using any of these.
        if running.is_empty() {
            litter.extend(
                paths_in(&layout.downloads())?
                    .into_iter()
                    .map(|(_, path)| path),
            );
            if policy.build_inputs {
                litter.extend(
                    paths_in(&layout.compiler_caches())?
                        .into_iter()
                        .map(|(_, path)| path),
                );
            }
        }

        for (name, folder) in paths_in(&layout.submissions())? {
            let has_jobs = live.keys().any(|id| id.name.as_str() == name);
            litter.extend((!has_jobs && policy.is_stale(&folder)).then_some(folder));
        }

        let logs_of = |ids: Vec<&ObjectId>| -> HashSet<PathBuf> {
            ids.into_iter()
                .flat_map(|id| store.logs_of(id))
                .flatten()
                .collect()
        };
        let (wanted, done_with) = (
            logs_of(live.keys().collect()),
            logs_of(dead.iter().collect()),
        );
        for (_, folder) in paths_in(&layout.logs())? {
            for (name, log) in paths_in(&folder)? {
                let is_old =
                    done_with.contains(&log) || (running.is_empty() && policy.is_stale(&log));
                litter.extend(
                    (is_old && !wanted.contains(&log) && !is_unfinished(&name)).then_some(log),
                );
            }
        }
        Ok(litter)
    }
}
