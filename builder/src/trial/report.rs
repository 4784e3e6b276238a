//! How each derivation below some targets went, from records and logs.

use std::collections::BTreeSet;
use std::time::Duration;

use rstore_core::{DerivationHash, StoreName};

use crate::Planner;
use crate::error::Result;
use crate::{Planned, Status, tail};

#[derive(Default)]
pub struct Report {
    pub gfx: BTreeSet<String>,
    /// Each as `KEY=VALUE`.
    pub variant: BTreeSet<String>,
    pub builds: Vec<Built>,
}

pub struct Built {
    pub name: StoreName,
    pub result: &'static str,
    pub took: Option<Duration>,
    /// The last lines of its log, if it failed.
    pub failure: Option<Vec<String>>,
}

impl Planner<'_> {
    /// It builds nothing.
    pub fn report(&self, targets: &[DerivationHash]) -> Result<Report> {
        let (plan, mut report) = (self.plan(targets)?, Report::default());
        for drv in &plan.order {
            if let Some(build) = self.graph[*drv].as_build() {
                report.gfx.extend(build.gfx.targets());
                report.variant.extend(
                    build
                        .variant
                        .iter()
                        .map(|(key, value)| format!("{key}={value}")),
                );
                report
                    .builds
                    .push(self.how_it_went(&self.graph[*drv].name, &plan.steps[drv])?);
            }
        }
        Ok(report)
    }

    fn how_it_went(&self, name: &StoreName, step: &Planned) -> Result<Built> {
        let (store, layout) = (self.store, self.store.layout());
        let unpassed = step
            .checks
            .iter()
            .filter(|key| !store.records().has_passed(**key));
        let logs: Vec<_> = match step.output {
            Some(_) => unpassed.map(|key| layout.check_log(name, *key)).collect(),
            None => Vec::from_iter(step.key.map(|key| layout.build_log(name, key))),
        };
        let log = logs.iter().find(|log| log.exists());
        let provenance = match step.output.as_ref().zip(step.key) {
            Some((id, key)) => store.records().provenance(id)?.remove(&key),
            None => None,
        };
        Ok(Built {
            name: name.clone(),
            result: match (step.status, &step.output, log) {
                (Status::Done | Status::Recorded, ..) => "passed",
                (_, Some(_), Some(_)) => "FAILED a check",
                (_, None, Some(_)) => "FAILED, or is unfinished",
                (Status::ToCheck, ..) => "not checked",
                _ => "not built",
            },
            took: provenance.map(|it| Duration::from_millis(it.usage.wall_ms)),
            failure: log.map(|log| tail(log)).transpose()?,
        })
    }
}
