//! Comparing a plan with the last build of each name: what differs, and how long it took.

use std::time::Duration;

use rstore_core::{BuildKey, DerivationHash, ObjectId, Provenance};
use rstore_derivations::Description;
use serde::{Deserialize, Serialize};

use super::Reason;
use crate::Planner;
use crate::Task;
use crate::job::Job;
use crate::{Plan, Status};

#[derive(Serialize, Deserialize)]
struct LastBuild {
    key: BuildKey,
    output: ObjectId,
    inputs: Vec<ObjectId>,
    description: Description,
    /// The recipe's own figure, in seconds.
    #[serde(default)]
    stated_time: Option<u64>,
}

impl Planner<'_> {
    pub(crate) fn remember(&self, job: &Job<'_>, output: &ObjectId) -> rstore_core::Result<()> {
        let last = LastBuild {
            key: job.key,
            output: output.clone(),
            inputs: job.inputs.values().cloned().collect(),
            description: self.graph.describe(job.drv),
            stated_time: self.stated_time(job.drv).map(|it| it.as_secs()),
        };
        self.store
            .records()
            .record_last_build(&job.derivation.name, &last)
    }

    /// It is only advice, so one that cannot be read counts as none.
    fn last_build(&self, drv: DerivationHash) -> Option<LastBuild> {
        self.store
            .records()
            .last_build(&self.graph[drv].name)
            .ok()?
    }

    /// All the work at or below `top`, and for that on a build its reasons.
    pub fn explain(
        &self,
        top: DerivationHash,
    ) -> crate::error::Result<Vec<(Task, Option<Vec<String>>)>> {
        let plan = self.plan(&[top])?;
        let reasons = |drv| self.graph[drv].as_build().map(|_| self.reasons(&plan, drv));
        Ok(Vec::from_iter(
            self.tasks(&plan)
                .into_iter()
                .map(|it| (it, reasons(it.drv))),
        ))
    }

    fn reasons(&self, plan: &Plan, drv: DerivationHash) -> Vec<String> {
        let plainly = match (plan.steps[&drv].status, plan.steps[&drv].reason) {
            (Status::ToCheck, _) => "its checks have not all passed",
            (_, Some(Reason::Disowned)) => "it is to be replaced",
            (_, Some(Reason::Absent)) => "its output is no longer in the store",
            (_, Some(Reason::Unrecorded)) => "it has not been built in this store",
            (_, None) => "it is in a cache, and not in the store",
        };
        let Some(last) = self.last_build(drv) else {
            return vec![plainly.to_owned()];
        };
        let mut reasons = self.graph.describe(drv).differences(&last.description);
        for input in self.graph[drv].inputs() {
            let (derivation, output) = (&self.graph[input], &plan.steps[&input].output);
            let name = &derivation.name;
            match output {
                _ if derivation.as_build().is_none() => {}
                None => reasons.push(format!(
                    "{name} will be rebuilt, and may come out different"
                )),
                Some(id) if !last.inputs.contains(id) => {
                    reasons.push(format!("{name} is another build"))
                }
                Some(_) => {}
            }
        }
        if reasons.is_empty() {
            reasons.push(plainly.to_owned());
        }
        reasons
    }

    fn stated_time(&self, drv: DerivationHash) -> Option<Duration> {
        self.graph[drv].as_build()?.resources.time
    }

    /// A recipe that states another time does other work under that name.
    fn last_like_it(&self, drv: DerivationHash) -> Option<LastBuild> {
        let stated = self.stated_time(drv).map(|it| it.as_secs());
        self.last_build(drv)
            .filter(|last| last.stated_time.is_none_or(|it| Some(it) == stated))
    }

    /// What the last build of this name added to its run, or else the recipe's figure over these cores.
    pub fn estimate(&self, drv: DerivationHash) -> Option<Duration> {
        let last = self.last_provenance(drv).filter(|it| !it.compiler_cache);
        let took = last.map(|it| match it.usage.own_ms {
            0 => it.usage.wall_ms,
            own => own,
        });
        let cores = u32::try_from(self.settings.usable_cores().get()).unwrap_or(u32::MAX);
        took.map(Duration::from_millis)
            .or(self.stated_time(drv).map(|time| time / cores))
    }

    pub(super) fn last_size(&self, drv: DerivationHash) -> Option<u64> {
        let output = self.last_like_it(drv)?.output;
        Some(self.store.object_record(&output).ok()?.size)
    }

    pub(crate) fn last_provenance(&self, drv: DerivationHash) -> Option<Provenance> {
        let last = self.last_like_it(drv)?;
        self.store
            .records()
            .provenance(&last.output)
            .ok()?
            .remove(&last.key)
    }
}
