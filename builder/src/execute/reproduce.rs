//! Building a second time, to see whether the bytes are the same.

use rstore_core::DerivationHash;

use super::log::Log;
use super::work::State;
use crate::error::{Error, Result};
use crate::event::Task;
use crate::job::Job;
use crate::{Activity, Builder};

impl Builder<'_> {
    /// Builds a derivation a second time, from nothing, and fails if the output differs.
    pub fn reproduce(&self, target: DerivationHash) -> Result<()> {
        let derivation = &self.graph[target];
        let name = &derivation.name;
        let Some(build) = derivation.as_build() else {
            let reason = "is not built from phases, so there is nothing to compare".to_owned();
            return Err(Error::NotApplicable {
                name: name.clone(),
                reason,
            });
        };
        let needed: Vec<DerivationHash> = derivation
            .build_inputs()
            .into_iter()
            .chain([target])
            .collect();
        let outputs = self.realise_all(&needed)?;
        let job = Job::new(target, derivation, |input| outputs.get(&input).cloned());
        Task::run(
            self.runner.listener,
            Activity::Build,
            name.as_str(),
            |task| {
                let mut work = self.runner.temporary_work_dir()?;
                let log = self
                    .store
                    .layout()
                    .build_log(name, job.key)
                    .with_extension("again.log");
                let log = Log::open(self.store, log, name, false)?;
                let second = self.runner.run_phases(
                    &job,
                    build,
                    &work,
                    &mut State::first(&job, build),
                    log,
                    task,
                )?;
                let first = &outputs[&target];
                if second.id() == *first {
                    return Ok(());
                }
                work.keep();
                Err(Error::NotReproducible {
                    name: name.clone(),
                    files: second
                        .differences(&self.store.manifest(first)?)
                        .iter()
                        .map(ToString::to_string)
                        .collect(),
                    first: self.store.path(first),
                    second: work.out(),
                })
            },
        )
    }
}
