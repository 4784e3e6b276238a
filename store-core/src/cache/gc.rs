//! Removing from a cache what no kept object needs. Build and check records stay, as in a store.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;

use super::listing::Listing;
use super::presence::Role;
use super::record::{Record, object_file, pack_file, pushed_file};
use super::{Cache, Release, Stored};
use crate::{Error, ObjectId, Result};

#[derive(Debug, Default)]
pub struct Retired {
    pub objects: Vec<ObjectId>,
    pub bytes: u64,
}

/// What an object needs, by the word of every key that has pushed it.
#[derive(Default)]
struct Needs {
    references: BTreeSet<ObjectId>,
    parts: BTreeSet<ObjectId>,
    packs: BTreeSet<String>,
}

impl Cache {
    /// Keeps the closures and parts of the releases, of `keep`, and of whatever was pushed within `grace`.
    /// It waits for pushes, and they for it.
    pub fn collect(&self, keep: &[ObjectId], grace: Duration, dry_run: bool) -> Result<Retired> {
        self.require()?;
        if dry_run {
            return self.sweep(keep, grace, SystemTime::now(), &|_| Ok(()));
        }
        self.in_role(&Role::collection(), |presence| {
            let remove = |file: &str| presence.confirm().and_then(|()| self.remove(file));
            self.sweep(keep, grace, presence.began, &remove)
        })
    }

    fn sweep(
        &self,
        keep: &[ObjectId],
        grace: Duration,
        now: SystemTime,
        remove: &dyn Fn(&str) -> Result<()>,
    ) -> Result<Retired> {
        let mut released: Vec<ObjectId> = Vec::new();
        for name in self
            .list("releases")?
            .iter()
            .flat_map(|file| file.name.parse())
        {
            released.extend(
                self.unverified_releases(&name)?
                    .iter()
                    .flat_map(Release::objects),
            );
        }
        if released.is_empty() && keep.is_empty() {
            return Err(Error::NotThere {
                problem: format!("{} has no release, so nothing would be kept", self.name),
                hint: "name what to keep with --keep".to_owned(),
            });
        }
        let is_old = |file: &Stored| {
            now.duration_since(file.written)
                .is_ok_and(|age| age >= grace)
        };
        // Packs first: one that arrives after this is not seen, so it stays.
        let packs = self.list("packs")?;
        let by_object = |folder: &str| -> Result<BTreeMap<ObjectId, Stored>> {
            let files = self.list(folder)?.into_iter();
            Ok(files
                .filter_map(|file| Some((file.name.parse().ok()?, file)))
                .collect())
        };
        let (mut dead, pushed) = (by_object("objects")?, by_object("pushed")?);
        if let Some(absent) = keep.iter().find(|id| !dead.contains_key(id)) {
            return Err(Error::NotThere {
                problem: format!("{} has no {absent} to keep", self.name),
                hint: "name objects as `rstore push` printed them".to_owned(),
            });
        }

        let young = dead.iter().chain(&pushed).filter(|(_, file)| !is_old(file));
        let mut level: Vec<ObjectId> = young.map(|(id, _)| id).chain(keep).cloned().collect();
        level.extend(released);
        let mut live_packs = BTreeSet::new();
        while !level.is_empty() {
            level.retain(|id| dead.remove(id).is_some());
            let needs = level.par_iter().map(|id| self.needs(id));
            let needs: Vec<Needs> = needs.collect::<Result<_>>()?;
            level.clear();
            for needs in needs {
                level.extend(needs.references.into_iter().chain(needs.parts));
                live_packs.extend(needs.packs);
            }
        }

        let mut retired = Retired::default();
        let order = self.referrers_first(dead.keys());
        for id in &order {
            if pushed.contains_key(id) {
                remove(&pushed_file(id))?;
            }
            remove(&object_file(id))?;
            retired.bytes += dead[id].size;
        }
        for pack in packs.into_iter().filter(is_old) {
            let file = format!("packs/{}", pack.name);
            if blake3::Hash::from_hex(&pack.name).is_ok() && !live_packs.contains(&file) {
                remove(&file)?;
                retired.bytes += pack.size;
            }
        }
        retired.objects = order;
        Ok(retired)
    }

    /// So that an interrupted collection leaves only whole closures.
    fn referrers_first<'a>(&self, dead: impl Iterator<Item = &'a ObjectId>) -> Vec<ObjectId> {
        let references = |id: &ObjectId| self.needs(id).unwrap_or_default().references;
        let mut waiting: BTreeMap<_, _> = dead.map(|id| (id.clone(), references(id))).collect();
        let mut order = Vec::new();
        while !waiting.is_empty() {
            let needed: BTreeSet<ObjectId> = waiting.values().flatten().cloned().collect();
            // Only damaged records can form a cycle.
            let is_cycle = waiting.keys().all(|id| needed.contains(id));
            let free = waiting.extract_if(.., |id, _| is_cycle || !needed.contains(id));
            order.extend(free.map(|(id, _)| id));
        }
        order
    }

    fn needs(&self, id: &ObjectId) -> Result<Needs> {
        let mut needs = Needs::default();
        for record in self.unverified_records(&object_file(id))? {
            let Record::Object(offer) = record else {
                continue;
            };
            let listing = Listing::of(&offer).map_err(|why| self.refuse(&object_file(id), why))?;
            let packs = listing.chunks.iter().map(|chunk| pack_file(chunk.pack));
            needs.packs.extend(packs);
            let parts = offer.realisations.iter().flat_map(|made| made.parts());
            needs.parts.extend(parts.map(|(_, id)| id.clone()));
            needs.references.extend(offer.object.references);
        }
        Ok(needs)
    }
}
