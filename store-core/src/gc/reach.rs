//! What a root keeps: all that its objects refer to, and what they were built from.
//!
//! Many toolchains may have built the same bytes. Only one counts: that of the derivation which
//! the root names, or else of the one that was last asked for.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::rc::Rc;

use super::survey::Edges;
use super::{Root, Survey};
use crate::Collector;
use crate::{DerivationHash, Error, IoContext, ObjectId, Result, disk};

/// Each live object, and the one through which it was first reached.
pub(super) type Live = BTreeMap<ObjectId, Option<ObjectId>>;

/// The objects found so far, and those of them whose references have yet to be followed.
#[derive(Default)]
struct Walk {
    live: Live,
    waiting: VecDeque<ObjectId>,
}

impl Walk {
    fn meet<'a>(&mut self, ids: impl IntoIterator<Item = &'a ObjectId>, from: Option<&ObjectId>) {
        for id in ids {
            if let Entry::Vacant(new) = self.live.entry(id.clone()) {
                new.insert(from.cloned());
                self.waiting.push_back(id.clone());
            }
        }
    }
}

impl Collector<'_> {
    /// Notes that an object was asked for as this derivation's output, whose inputs are then the
    /// ones to keep. It matters when a recipe goes back to an earlier toolchain.
    pub fn note_wanted(&self, id: &ObjectId, drv: DerivationHash) -> Result<()> {
        if self.latest_realisations(id)? == [drv] {
            return Ok(());
        }
        // Written again, since a colleague may not set the file's time.
        let file = self.store.layout.realisations(id).join(drv.to_string());
        match disk::if_present(std::fs::read(&file)).doing("read", &file)? {
            Some(bytes) => self.store.write_file(&file, &bytes),
            None => Ok(()),
        }
    }

    /// Several where the file system's clock cannot tell them apart.
    fn latest_realisations(&self, id: &ObjectId) -> Result<Vec<DerivationHash>> {
        let folder = self.store.layout.realisations(id);
        let names = disk::names_in(&folder)?;
        let all: Vec<DerivationHash> = names.iter().flat_map(|name| name.parse()).collect();
        if all.len() < 2 {
            return Ok(all);
        }
        let mut by_time: BTreeMap<_, Vec<DerivationHash>> = BTreeMap::new();
        for drv in all {
            let file = folder.join(drv.to_string());
            let written = file.metadata().and_then(|found| found.modified());
            by_time
                .entry(written.doing("read", file)?)
                .or_default()
                .push(drv);
        }
        Ok(by_time.into_values().next_back().unwrap_or_default())
    }
}

impl Survey<'_> {
    pub(super) fn reach<'a>(
        &self,
        roots: impl IntoIterator<Item = &'a Root>,
    ) -> Result<BTreeSet<ObjectId>> {
        // Thousands of leases may hold the same generation.
        let mut seen = HashSet::new();
        let mut live = BTreeSet::new();
        for root in roots {
            if seen.insert((&root.objects, &root.derivations)) {
                live.extend(self.reach_from(root)?.into_keys());
            }
        }
        Ok(live)
    }

    pub(super) fn reach_from(&self, root: &Root) -> Result<Live> {
        let mut walk = Walk::default();
        walk.meet(&root.objects, None);
        for top in &root.objects {
            walk.meet(&self.edges(top)?.references, Some(top));
        }
        let mut named = root.derivations.clone();
        named.retain(|(id, _)| walk.live.contains_key(id));
        let (mut followed, mut accounted_for) = (HashSet::new(), HashSet::new());
        loop {
            // First, so that no guess is made for an object whose derivation is known.
            while let Some((id, drv)) = named.pop() {
                if let Some(inputs) = self.edges(&id)?.inputs.get(&drv)
                    && followed.insert((id.clone(), drv))
                {
                    walk.meet(inputs.values(), Some(&id));
                    named.extend(inputs.iter().map(|(drv, input)| (input.clone(), *drv)));
                    accounted_for.insert(id);
                }
            }
            let Some(id) = walk.waiting.pop_front() else {
                return Ok(walk.live);
            };
            let edges = self.edges(&id)?;
            walk.meet(
                edges.references.iter().chain(&edges.unchecked_inputs),
                Some(&id),
            );
            if !accounted_for.contains(&id) {
                named.extend(edges.latest.iter().map(|drv| (id.clone(), *drv)));
            }
        }
    }

    fn edges(&self, id: &ObjectId) -> Result<Rc<Edges>> {
        if let Some(known) = self.edges.borrow().get(id) {
            return Ok(known.clone());
        }
        let store = self.store;
        let mut edges = Edges {
            references: match store.object_record(id) {
                Err(Error::Missing(_)) if !self.objects.contains(id) => BTreeSet::new(),
                Err(_) => store.manifest(id)?.references,
                Ok(record) => record.references,
            },
            ..Edges::default()
        };
        if !self.build_inputs {
            let checked = store.records().realisations(id)?.into_iter();
            edges.inputs = checked.map(|(drv, made)| (drv, made.inputs)).collect();
            edges.latest = store.collector().latest_realisations(id)?;
            if edges.latest.is_empty() {
                let last = store
                    .records()
                    .provenance(id)?
                    .into_values()
                    .max_by_key(|it| it.finished);
                edges.unchecked_inputs = last.map(|made| made.inputs).unwrap_or_default();
            }
        }
        let edges = Rc::new(edges);
        self.edges.borrow_mut().insert(id.clone(), edges.clone());
        Ok(edges)
    }
}
