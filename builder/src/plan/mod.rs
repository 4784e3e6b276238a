//! Deciding what targets need. Builds, dry runs, `explain`, `graph` and Slurm all ask `step`.

mod cost;
mod explain;
mod forecast;
mod step;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::HashMap;
use std::path::PathBuf;

use rstore_core::{BuildKey, CheckKey, DerivationHash, ObjectId, Store};
use rstore_derivations::Kind;

pub(crate) use cost::require_free;
pub use cost::{Action, Task, Total, advice};
pub(crate) use step::{Facts, Question, Reason, Work};
pub(crate) use walk::Walk;

use crate::cache::ask;
use crate::error::Result;
use crate::job::Job;
use crate::{Earlier, Settings};
use rstore_core::Mark;
use rstore_derivations::Graph;
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// In the store, with its checks passed.
    Done,
    /// Not in the store, and not needed.
    Recorded,
    /// Not in the store, but in a cache.
    ToFetch,
    ToCheck,
    /// Or to download. An upper bound: an input may come out the same as before.
    ToBuild,
}

#[derive(Clone, Debug)]
pub struct Planned {
    pub status: Status,
    /// Unknown until the inputs have been built.
    pub key: Option<BuildKey>,
    pub output: Option<ObjectId>,
    pub checks: Vec<CheckKey>,
    /// Even if its status is another, as when it is fetched and then checked.
    pub is_fetched: bool,
    pub runs_checks: bool,
    /// It is a target, or other work reads it.
    pub(crate) needs_object: bool,
    pub(crate) reason: Option<Reason>,
}

#[derive(Debug)]
pub struct Plan {
    /// Each derivation after its inputs.
    pub order: Vec<DerivationHash>,
    pub steps: HashMap<DerivationHash, Planned>,
    /// What the plan takes the caches' word for.
    pub(crate) answers: Vec<Answer>,
}

#[derive(Debug)]
pub(crate) enum Answer {
    Built(BuildKey, ObjectId),
    Passed(Vec<CheckKey>, ObjectId),
}

impl Answer {
    pub fn record(&self, store: &Store) -> rstore_core::Result<()> {
        match self {
            Self::Built(key, output) => store.records().adopt_build(*key, output),
            Self::Passed(keys, output) => {
                (keys.iter()).try_for_each(|key| store.records().record_check(*key, output))
            }
        }
    }
}

/// Says what targets need, and changes nothing.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub store: &'a Store,
    pub graph: &'a Graph,
    pub settings: &'a Settings,
}

impl<'a> Planner<'a> {
    pub fn new(store: &'a Store, graph: &'a Graph, settings: &'a Settings) -> Self {
        Self {
            store,
            graph,
            settings,
        }
    }

    pub(crate) fn ask_for_output(&self, job: &Job<'_>) -> Result<Option<Answer>> {
        let output = self.cached_output(job.key)?;
        Ok(output.map(|output| Answer::Built(job.key, output)))
    }

    pub(crate) fn ask_for_checks(
        &self,
        job: &Job<'_>,
        output: &ObjectId,
    ) -> Result<Option<Answer>> {
        let keys: Vec<CheckKey> = job.check_keys(output).into_values().collect();
        let passed = self.cached_checks(&keys)?;
        Ok(passed.then(|| Answer::Passed(keys, output.clone())))
    }

    /// For a forecast: the recorded output as it will be after `correct_records`.
    pub(crate) fn corrected_output(&self, job: &Job<'_>) -> Result<Option<ObjectId>> {
        let corrected = |output| {
            let mut caches = self.settings.caches.iter();
            caches.try_fold(output, |output, cache| {
                cache.corrected(self.store, job.key, output)
            })
        };
        Ok(job
            .recorded_output(self.store)?
            .map(corrected)
            .transpose()?)
    }

    pub(crate) fn cached_output(&self, key: BuildKey) -> Result<Option<ObjectId>> {
        ask(self.settings, |cache| cache.built(key))
    }

    pub(crate) fn cached_checks(&self, keys: &[CheckKey]) -> Result<bool> {
        Ok(ask(self.settings, |cache| Ok(cache.passed(keys)?.then_some(())))?.is_some())
    }

    /// The objects in the store that the targets are, or are built from.
    pub fn objects_below(&self, targets: &[DerivationHash]) -> Result<BTreeSet<ObjectId>> {
        let outputs = self.plan(targets)?.steps.into_values();
        let outputs = outputs.filter_map(|step| step.output);
        Ok(outputs.filter(|id| self.store.contains(id)).collect())
    }

    /// The work in a plan, in an order in which it could be done.
    pub fn tasks(&self, plan: &Plan) -> Vec<Task> {
        let mut counted = BTreeSet::new();
        let task = |drv: &DerivationHash| {
            let action = match (&self.graph[*drv].kind, plan.steps[drv].status) {
                (Kind::Source(_), _) | (_, Status::Done | Status::Recorded) => return None,
                (Kind::Build(_), Status::ToBuild) => Action::Build,
                (_, Status::ToBuild) => Action::Download,
                (_, Status::ToCheck) => Action::Check,
                (_, Status::ToFetch) => Action::Fetch,
            };
            let download = self.download_size(*drv, action, &mut counted);
            Some(Task {
                drv: *drv,
                action,
                estimate: (action == Action::Build)
                    .then(|| self.estimate(*drv))
                    .flatten(),
                download,
                disk: self.disk(*drv, action, download),
            })
        };
        plan.order.iter().filter_map(task).collect()
    }

    /// The logs of a derivation's build and then of its checks, as far as they have run.
    pub fn logs(&self, target: DerivationHash) -> Result<Vec<PathBuf>> {
        let step = &self.plan(&[target])?.steps[&target];
        let (layout, name) = (self.store.layout(), &self.graph[target].name);
        let build = step.key.map(|key| layout.build_log(name, key));
        let checks = step.checks.iter().map(|key| layout.check_log(name, *key));
        Ok(build
            .into_iter()
            .chain(checks)
            .filter(|log| log.exists())
            .collect())
    }
}

impl Facts for Planner<'_> {
    fn output(&self, job: &Job<'_>) -> Result<Option<ObjectId>> {
        job.recorded_output(self.store)
    }

    fn has_passed(&self, _: &Job<'_>, check: CheckKey) -> bool {
        self.store.records().has_passed(check)
    }

    fn has_object(&self, _: &Job<'_>, output: &ObjectId) -> Result<bool> {
        Ok(self.store.roots().hold(output)?)
    }

    fn is_disowned(&self, job: &Job<'_>, output: Option<&ObjectId>) -> Result<bool> {
        if job.derivation.as_build().is_none() {
            return Ok(false);
        }
        Ok(self.settings.replace.contains(&job.drv)
            || match output.filter(|_| self.settings.earlier == Earlier::Discard) {
                Some(output) => self.store.records().marks(output)?.contains(&Mark::Edited),
                None => false,
            })
    }

    fn has_caches(&self) -> bool {
        !self.settings.caches.is_empty()
    }
}
