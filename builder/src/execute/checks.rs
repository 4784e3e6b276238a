//! Running checks on a sealed output, each in a sandbox of its own.

use std::collections::{BTreeMap, BTreeSet};

use rstore_core::{CheckKey, ObjectId, Usage};
use rstore_derivations::Build;

use crate::Activity;
use crate::error::Result;
use crate::event::Task;
use crate::execute::log::Log;
use crate::execute::runner::Runner;
use crate::execute::script::{Script, Scripts};
use crate::execute::work::WorkDir;
use crate::job::Job;
use crate::sandbox::Request;

impl Runner<'_> {
    /// Runs the checks that have yet to pass. False if another process had just run them all.
    pub(crate) fn check(
        &self,
        job: &Job<'_>,
        output: &ObjectId,
        checks: &BTreeMap<String, CheckKey>,
    ) -> Result<bool> {
        let name = &job.derivation.name;
        let _alone = self.alone(
            &format!("checks {}", job.drv),
            format_args!("checking {name}"),
        )?;
        let pending: Vec<_> = checks
            .iter()
            .filter(|(_, key)| !self.store.records().has_passed(**key))
            .collect();
        let Some(build) = job.derivation.as_build().filter(|_| !pending.is_empty()) else {
            return Ok(false);
        };
        Task::run(self.listener, Activity::Check, name.as_str(), |task| {
            for (check, key) in pending {
                let work = self.temporary_work_dir()?;
                let (request, visible) = self.check_request(job, build, check, output, &work)?;
                self.require_whole_inputs(&visible)?;
                let mut scripts = Scripts {
                    runner: self,
                    job,
                    task,
                    work: &work,
                    request,
                    share: self.capacity.join(build.resources.memory),
                    log: Log::open(
                        self.store,
                        self.store.layout().check_log(name, *key),
                        name,
                        false,
                    )?,
                    usage: Usage::default(),
                };
                let result = scripts.run(&Script {
                    name: check,
                    text: &build.checks[check].render(&job.path_of()),
                    conventions: build.conventions.for_script(&build.checks[check]),
                    is_check: true,
                });
                self.require_inputs_still_whole(&visible).and(result)?;
                self.store.records().record_check(*key, output)?;
            }
            Ok(true)
        })
    }

    /// A check's sandbox, and the objects in it.
    pub(crate) fn check_request(
        &self,
        job: &Job<'_>,
        build: &Build,
        check: &str,
        output: &ObjectId,
        work: &WorkDir,
    ) -> Result<(Request, BTreeSet<ObjectId>)> {
        let inputs = job.objects(&build.check_inputs(check));
        let visible = self.store.closure(inputs.iter().chain([output]))?;
        let mut request = self.sandbox_request(job, build, &visible, work)?;
        request.set("out", output.logical_path());
        request.set("gfx", build.checked_gfx(check));
        Ok((request, visible))
    }
}
