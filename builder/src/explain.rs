//! Comparing a plan with the last build of each name: what differs, and how long it took.

use std::time::Duration;

use rstore_core::{BuildKey, DerivationHash, ObjectId, Provenance};
use rstore_derivations::Description;
use serde::{Deserialize, Serialize};

use crate::job::Job;
use crate::{Builder, Plan, Status};

#[derive(Serialize, Deserialize)]
struct LastBuild {
    key: BuildKey,
    output: ObjectId,
    inputs: Vec<ObjectId>,
    description: Description,
}

impl Builder<'_> {
    pub(crate) fn remember(&self, job: &Job<'_>, output: &ObjectId) -> rstore_core::Result<()> {
        let last = LastBuild {
            key: job.key,
            output: output.clone(),
            inputs: job.inputs.values().cloned().collect(),
            description: self.graph.describe(job.drv),
        };
        self.store.record_last_build(&job.derivation.name, &last)
    }

    /// It is only advice, so one that cannot be read counts as none.
    fn last_build(&self, drv: DerivationHash) -> Option<LastBuild> {
        self.store.last_build(&self.graph[drv].name).ok()?
    }

    /// Why a step of the plan has work to do.
    pub fn reasons(&self, plan: &Plan, drv: DerivationHash) -> Vec<String> {
        let reason_or = |otherwise: &str| match plan.steps[&drv].status {
            Status::ToCheck => "its checks have not all passed".to_owned(),
            _ => otherwise.to_owned(),
        };
        let Some(last) = self.last_build(drv) else {
            return vec![reason_or("it has not been built in this store")];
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
            reasons.push(reason_or("its output is no longer in the store"));
        }
        reasons
    }

    /// How long the last build of this name took.
    pub fn estimate(&self, drv: DerivationHash) -> Option<Duration> {
        let usage = self.last_provenance(drv)?.usage;
        Some(Duration::from_millis(usage.wall_ms))
    }

    pub(crate) fn last_provenance(&self, drv: DerivationHash) -> Option<Provenance> {
        let last = self.last_build(drv)?;
        self.store.provenance(&last.output).ok()?.remove(&last.key)
    }
}
