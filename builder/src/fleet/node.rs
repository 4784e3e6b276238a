//! One node's part in following a release: what `sync` does here, and `rollout` on each node.

use std::collections::BTreeSet;

use rstore_core::cache::{Cache, Prefix};
use rstore_core::{
    Claim, Generation, LockedProfile, ObjectId, Released, Store, StoreName, modules,
};
use serde::{Deserialize, Serialize};

use super::release::Offered;
use crate::cache::pull_from;
use crate::error::{Error, Result};
use crate::event::Listener;
use crate::host::Fit;
use crate::trial::{Tested, Tests};
use crate::{Event, host, slurm};

const WEEK: u64 = 7 * 24 * 60 * 60;

/// Where one profile of a node is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    pub profile: StoreName,
    pub object: ObjectId,
    /// None if the current generation came from no release.
    pub release: Option<Released>,
    /// The last release that it was switched to, which may have been undone.
    pub latest: Released,
    pub can_undo: bool,
    /// What the current generation needs and is not as it was built, if that was looked for.
    #[serde(default)]
    pub damaged: Vec<ObjectId>,
}

/// Of each profile that has followed a release.
pub fn standings(store: &Store, verify: bool) -> Result<Vec<Standing>> {
    let mut standings = Vec::new();
    for profile in store.profiles()? {
        if let Some(latest) = profile.last_released(None)?.and_then(|last| last.release)
            && let Some(current) = profile.current_if_any()?
        {
            let examined = verify.then(|| Prefix::from(current.clone()).objects());
            standings.push(Standing {
                damaged: Vec::from_iter(damaged_below(store, examined.unwrap_or_default())?),
                profile: profile.name().clone(),
                can_undo: profile.before_release().is_ok(),
                object: current.object,
                release: current.release,
                latest,
            });
        }
    }
    Ok(standings)
}

/// A profile, and the release that it goes to or comes back from.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub profile: StoreName,
    pub release: StoreName,
    pub sequence: u64,
}

impl Step {
    /// The arguments of `rstore node`.
    pub(super) fn words(&self, action: &str) -> Vec<String> {
        let (profile, release) = (self.profile.to_string(), self.release.to_string());
        vec![
            action.to_owned(),
            profile,
            release,
            self.sequence.to_string(),
        ]
    }
}

/// This host, as it follows releases.
pub struct Follower<'a> {
    pub store: &'a Store,
    /// For the profile's history.
    pub command: String,
    pub listener: Listener<'a>,
    /// Is told what a switch did to module files.
    pub announce: fn(&modules::Changed),
}

impl Follower<'_> {
    /// As `stage`, provided that the release is the one that a rollout means.
    pub fn stage_expected(
        &self,
        step: &Step,
        expected: &ObjectId,
        offered: &Offered,
        partitions: &[String],
        tests: &Tests,
    ) -> Result<Option<Tested>> {
        let (prefix, found) = (
            offered.release.prefix_for(partitions)?,
            offered.release.sequence,
        );
        if (found, &prefix.object) != (step.sequence, expected) {
            let problem = format!(
                "its cache has another release of {}, number {found}",
                step.release
            );
            return Err(Error::failed(problem, "roll it out again"));
        }
        self.stage(&step.profile, offered, prefix, Some(tests))
    }

    /// Does all that can fail, and changes nothing that users see.
    pub(super) fn stage(
        &self,
        profile: &StoreName,
        Offered { release, cache }: &Offered,
        prefix: &Prefix,
        tests: Option<&Tests>,
    ) -> Result<Option<Tested>> {
        self.store.profile(profile.clone()).admit(release)?;
        let cautions = require_fit(prefix)?;
        cautions.iter().for_each(|text| self.note(text.clone()));
        self.fetch(prefix, cache)?;
        let tested = tests
            .map(|tests| tests.try_object(self.store, &prefix.object))
            .transpose()?;
        tested.iter().try_for_each(Tested::verdict)?;
        self.store
            .lock_profile(profile.clone())?
            .stage(release, prefix)?;
        Ok(tested.map(|tested| Tested { cautions, ..tested }))
    }

    fn fetch(&self, prefix: &Prefix, cache: &Cache) -> Result<()> {
        let pull = |id: &ObjectId, damaged: BTreeSet<ObjectId>| match cache.has(id)? {
            true => pull_from(cache, self.store, id, &damaged, self.listener),
            false => Err(Error::failed(
                format!("the release's cache lacks {id}"),
                "create the release again",
            )),
        };
        for id in prefix.objects() {
            if !self.store.roots().hold(&id)? {
                pull(&id, BTreeSet::new())?;
            }
        }
        // What the node had already may have been damaged since it came.
        let damaged = damaged_below(self.store, prefix.objects())?;
        for id in &damaged {
            self.note(format!("{id} is damaged, and is fetched again"));
            pull(id, [id.clone()].into())?;
        }
        match damaged_below(self.store, damaged)?.first() {
            Some(id) => Err(Error::failed(
                format!("{id} is damaged"),
                "run `rstore verify` on the node",
            )),
            None => Ok(()),
        }
    }

    pub fn switch(&self, step: &Step) -> Result<Generation> {
        self.change(step, |profile| {
            profile.switch_to_staged(&step.release, step.sequence, &self.command, |old| {
                self.lease(old)
            })
        })
    }

    pub fn undo(&self, step: &Step) -> Result<Generation> {
        self.change(step, |profile| {
            profile.undo_release(&step.release, step.sequence, |old| self.lease(old))
        })
    }

    fn change(
        &self,
        step: &Step,
        how: impl FnOnce(&LockedProfile<'_>) -> rstore_core::Result<Generation>,
    ) -> Result<Generation> {
        let profile = self.store.lock_profile(step.profile.clone())?;
        let generation = how(&profile)?;
        (self.announce)(&modules::follow(self.store, &profile)?);
        Ok(generation)
    }

    /// Any job that is queued or running may have this generation's path in its environment.
    fn lease(&self, outgoing: &Generation) -> rstore_core::Result<()> {
        let claim = match slurm::present_jobs() {
            Ok(Some(jobs)) => Claim::Job(jobs),
            Ok(None) => return Ok(()),
            Err(error) => {
                self.note(format!(
                    "generation {} is held for a week, since {error}",
                    outgoing.number
                ));
                Claim::Lease(self.store.now()? + WEEK)
            }
        };
        self.store.roots().claim(&outgoing.object, &claim)
    }

    pub(super) fn note(&self, text: String) {
        (self.listener)(Event::Note(&text));
    }
}

fn damaged_below(store: &Store, tops: BTreeSet<ObjectId>) -> Result<BTreeSet<ObjectId>> {
    Ok(store
        .verifier()
        .verify_closure(tops)?
        .1
        .into_keys()
        .collect())
}

/// What the node's owner should know, if the node may run it.
fn require_fit(prefix: &Prefix) -> Result<Vec<String>> {
    let members = &prefix.members;
    if members.iter().any(|it| !it.gfx.is_empty())
        && host::gpus().is_empty()
        && host::has_hidden_gpus()
    {
        return Err(Error::failed(
            "this node's GPUs are hidden from the job, so they cannot be checked",
            "ask for one, as in --sbatch '--gpus 1'",
        ));
    }
    // Jobs get what the module sets, and not what this process has.
    let hsa_xnack = members.iter().find_map(|it| it.meta.get("env.HSA_XNACK"));
    let mut cautions = Vec::new();
    for found in host::machine().judge(members, hsa_xnack.map(String::as_str)) {
        match found.fit {
            Fit::Never => {
                let or_else = "or give the node's partition another profile with `release create --partition`";
                return Err(Error::failed(
                    found.text,
                    format!("{}\n{or_else}", found.remedy),
                ));
            }
            Fit::OnRequest | Fit::Unknown => cautions.push(found.text),
            Fit::Fine => {}
        }
    }
    Ok(cautions)
}
