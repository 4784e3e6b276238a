//! One node's part in following a release: what `sync` does here, and `rollout` through Slurm.

use std::collections::BTreeSet;
use std::process::Output;

use rstore_builder::{Builder, Event, host, slurm};
use rstore_core::cache::{Cache, Prefix, Release};
use rstore_core::{Claim, Generation, LockedProfile, ObjectId, Released, Store, StoreName};
use rstore_derivations::{GfxSet, Graph};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::error::{CommandError, Result};
use crate::output::{command_typed, say};
use crate::progress::Display;
use crate::testing::{TestFlags, Tested};

/// Starts the line with a node's answer, since a site's prologs may print too.
pub const ANSWER: &str = "rstore-answer: ";
const WEEK: u64 = 7 * 24 * 60 * 60;

pub fn answer<T: DeserializeOwned>(output: &Output) -> Option<T> {
    let said = String::from_utf8_lossy(&output.stdout);
    serde_json::from_str(said.lines().find_map(|line| line.strip_prefix(ANSWER))?).ok()
}

/// Where one profile of a node is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Standing {
    pub profile: StoreName,
    pub object: ObjectId,
    /// None if the current generation came from no release.
    pub release: Option<Released>,
    /// The last release that it was switched to, which may have been undone.
    pub latest: Released,
    pub can_undo: bool,
}

/// Of each profile that has followed a release.
pub fn standings(store: &Store) -> Result<Vec<Standing>> {
    let mut standings = Vec::new();
    for profile in store.profiles()? {
        let latest = profile.last_released(None)?.and_then(|last| last.release);
        if let Some(latest) = latest
            && profile.current_number()?.is_some()
        {
            let Generation {
                object, release, ..
            } = profile.current()?;
            standings.push(Standing {
                profile: profile.name().clone(),
                can_undo: profile.before_release().is_ok(),
                object,
                release,
                latest,
            });
        }
    }
    Ok(standings)
}

pub struct Following<'a> {
    pub context: &'a Context,
    pub store: &'a Store,
    pub profile: StoreName,
}

impl Following<'_> {
    /// Does all that can fail, and changes nothing that users see.
    pub fn stage(
        &self,
        release: &Release,
        prefix: &Prefix,
        cache: Cache,
        tests: Option<&TestFlags>,
    ) -> Result<Option<Tested>> {
        self.store.profile(self.profile.clone()).admit(release)?;
        require_gpus_covered(prefix)?;
        self.fetch(prefix, cache)?;
        let path = self.store.path(&prefix.object);
        let tested = tests
            .map(|tests| tests.try_prefix(self.context, &path))
            .transpose()?;
        tested.iter().try_for_each(Tested::verdict)?;
        self.store
            .lock_profile(self.profile.clone())?
            .stage(release, prefix)?;
        Ok(tested)
    }

    fn fetch(&self, prefix: &Prefix, cache: Cache) -> Result {
        let (mut settings, display, graph) = (
            self.context.settings(),
            Display::default(),
            Graph::default(),
        );
        settings.caches = vec![cache];
        let listener = |event: Event<'_>| display.show(event);
        let builder = Builder::new(self.store, &graph, &settings, &listener);
        let pull = |id: &ObjectId, damaged: &BTreeSet<ObjectId>| {
            builder.pull(id, damaged)?.map(drop).ok_or_else(|| {
                CommandError::failed(format!("the release's cache lacks {id}"))
                    .hint("create the release again")
            })
        };
        for id in prefix.objects() {
            if !self.store.hold(&id)? {
                pull(&id, &BTreeSet::new())?;
            }
        }
        // What the node had already may have been damaged since it came.
        let damaged: BTreeSet<ObjectId> = self
            .store
            .verify_closure(prefix.objects())?
            .1
            .into_keys()
            .collect();
        for id in &damaged {
            say(format!("note: {id} is damaged, and is fetched again"));
            pull(id, &BTreeSet::from([id.clone()]))?;
        }
        match self.store.verify_closure(damaged)?.1.keys().next() {
            Some(id) => Err(CommandError::failed(format!("{id} is damaged"))
                .hint("run `rstore verify` on the node")),
            None => Ok(()),
        }
    }

    pub fn switch(&self, name: &StoreName, sequence: u64) -> Result<Generation> {
        self.change(|profile| {
            profile.switch_to_staged(name, sequence, &command_typed(), |old| self.lease(old))
        })
    }

    pub fn undo(&self, name: &StoreName, sequence: u64) -> Result<Generation> {
        self.change(|profile| profile.undo_release(name, sequence, |old| self.lease(old)))
    }

    fn change(
        &self,
        how: impl FnOnce(&LockedProfile<'_>) -> rstore_core::Result<Generation>,
    ) -> Result<Generation> {
        let profile = self.store.lock_profile(self.profile.clone())?;
        let generation = how(&profile)?;
        crate::modules::follow(self.store, &profile)?;
        Ok(generation)
    }

    /// Any job that is queued or running may have this generation's path in its environment.
    fn lease(&self, outgoing: &Generation) -> rstore_core::Result<()> {
        let claim = match slurm::present_jobs() {
            Ok(Some(jobs)) => Claim::Job(jobs),
            Ok(None) => return Ok(()),
            Err(error) => {
                say(format!(
                    "note: generation {} is held for a week, since {error}",
                    outgoing.number
                ));
                Claim::Lease(self.store.now()? + WEEK)
            }
        };
        self.store.claim(&outgoing.object, &claim)
    }
}

fn require_gpus_covered(prefix: &Prefix) -> Result {
    let gpus = host::gpus();
    for member in prefix
        .members
        .iter()
        .filter(|member| !member.gfx.is_empty())
    {
        if gpus.is_empty() && host::has_hidden_gpus() {
            return Err(CommandError::failed(
                "this node's GPUs are hidden from the job, so they cannot be checked",
            )
            .hint("ask for one, as in --sbatch '--gpus 1'"));
        }
        let built: GfxSet = member.gfx.join(",").parse()?;
        if let Some(gpu) = gpus.iter().find(|gpu| !built.covers(gpu)) {
            return Err(CommandError::failed(format!("{} is built for {built}, and this node has {gpu}", member.name))
                .hint("build it for that GPU too, or map the node's partition with `release create --partition`"));
        }
    }
    Ok(())
}
