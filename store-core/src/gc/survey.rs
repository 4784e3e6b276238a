//! What is alive in a store, and why.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::files::Files;
use super::{Policy, Root, RootKind};
use crate::Collector;
use crate::DerivationHash;
use crate::cache::Prefix;
use crate::{Generation, ObjectId, Result, SlurmJob, Store, StoreName, now};
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Edges {
    pub references: BTreeSet<ObjectId>,
    /// Of each derivation whose checks the object has passed.
    pub inputs: BTreeMap<DerivationHash, BTreeMap<DerivationHash, ObjectId>>,
    pub latest: Vec<DerivationHash>,
    /// Of its last build, if it has passed no checks.
    pub unchecked_inputs: BTreeSet<ObjectId>,
}

pub struct Survey<'a> {
    pub(super) store: &'a Store,
    /// The time by which ages are judged.
    pub(super) now: u64,
    pub(super) objects: BTreeSet<ObjectId>,
    /// Those of `objects` that take no room here.
    pub(super) borrowed: BTreeSet<ObjectId>,
    pub(super) roots: Vec<Root>,
    pub(super) ended: Vec<Root>,
    pub(super) profiles: Vec<SurveyedProfile>,
    /// Other users' processes, whose use of the store is unknown.
    pub uninspected: usize,
    pub(super) build_inputs: bool,
    pub(super) edges: RefCell<HashMap<ObjectId, Rc<Edges>>>,
    pub(super) files: RefCell<Files>,
}

pub(super) struct SurveyedProfile {
    pub name: StoreName,
    pub current: Option<Generation>,
    /// Those that are not retired, oldest first.
    pub generations: Vec<Generation>,
}

pub(super) fn generation_name(profile: &StoreName, number: u32) -> String {
    format!("{profile}/{number}")
}

impl<'a> Collector<'a> {
    /// Finds the roots. Writes nothing and takes no lock.
    pub fn survey(&self, policy: &Policy<'_>) -> Result<Survey<'a>> {
        self.survey_at(
            policy,
            crate::fs::clock::unseen(self.store.layout.root()),
            &self.ended_jobs(policy)?,
        )
    }

    pub(super) fn survey_at(
        &self,
        policy: &Policy<'_>,
        stores_time: u64,
        ended_jobs: &BTreeSet<SlurmJob>,
    ) -> Result<Survey<'a>> {
        // Either clock may be the wrong one, and the slower ends nothing early.
        let now = stores_time.min(now());
        // First, so that an object which appears meanwhile is not taken for dead.
        let objects = self.store.objects()?;
        let mut borrowed = objects.clone();
        borrowed.retain(|id| self.store.is_borrowed(id));
        let filed = self.filed_roots(policy, now, ended_jobs)?.into_iter();
        let (ended, mut roots): (Vec<Root>, Vec<Root>) = filed.partition(|root| root.ended);
        let (running, uninspected) = self.process_roots(&objects)?;
        roots.extend(running);
        let mut profiles = Vec::new();
        for profile in self.store.profiles()? {
            let name = profile.name().clone();
            if let Some(staged) = profile.staged_objects()? {
                roots.push(Root::new(
                    RootKind::Pin,
                    format!("staged for {name}"),
                    staged,
                ));
            }
            let current = profile.current_if_any()?;
            let mut generations = profile.generations()?;
            generations.retain(|generation| !generation.retired);
            roots.extend(generations.iter().map(|it| generation_root(&name, it)));
            profiles.push(SurveyedProfile {
                name,
                current,
                generations,
            });
        }
        roots.sort_by_key(|root| root.kind);
        Ok(Survey {
            store: self.store,
            now,
            borrowed,
            objects,
            roots,
            ended,
            profiles,
            uninspected,
            build_inputs: policy.build_inputs,
            edges: RefCell::default(),
            files: RefCell::default(),
        })
    }
}

fn generation_root(profile: &StoreName, generation: &Generation) -> Root {
    let name = generation_name(profile, generation.number);
    let members = generation.members.iter();
    Root {
        derivations: members
            .filter_map(|it| Some((it.object.clone(), it.drv?)))
            .collect(),
        ..Root::new(
            RootKind::Generation,
            name,
            Prefix::from(generation.clone()).objects(),
        )
    }
}

impl Survey<'_> {
    pub fn roots(&self) -> &[Root] {
        &self.roots
    }

    pub fn root(&self, id: &str) -> Result<&Root> {
        let found = self
            .roots
            .iter()
            .find(|root| root.id().as_deref() == Some(id));
        found.ok_or_else(|| crate::Error::NotThere {
            problem: format!("there is no root {id}"),
            hint: "`rstore roots` lists their IDs".to_owned(),
        })
    }

    /// Each root that keeps an object, with the chain of objects from that root to it.
    pub fn why(&self, id: &ObjectId) -> Result<Vec<(&Root, Vec<ObjectId>)>> {
        let mut reasons = Vec::new();
        for root in &self.roots {
            let live = self.reach_from(root)?;
            if live.contains_key(id) {
                let upwards = std::iter::successors(Some(id.clone()), |id| live[id].clone());
                let mut chain: Vec<ObjectId> = upwards.collect();
                chain.reverse();
                reasons.push((root, chain));
            }
        }
        Ok(reasons)
    }
}
