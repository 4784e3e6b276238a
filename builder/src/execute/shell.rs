//! A shell in the sandbox of a build or of a check.

use rstore_core::{DerivationHash, StoreName};
use rstore_derivations::Build;

use crate::Builder;
use crate::error::{Error, Result};
use crate::execute::script::Script;
use crate::execute::work::WorkDir;
use crate::job::Job;
use crate::sandbox::{Request, Sandbox};

const SCRIPTS: &str = "/etc/rstore";

impl Builder<'_> {
    /// Runs the derivation's shell with these arguments, and returns its exit status.
    ///
    /// `/build` is that of the unfinished build if there is one, and otherwise new.
    pub fn build_shell(&self, target: DerivationHash, arguments: &[String]) -> Result<i32> {
        let build = self.build_of(target)?;
        let job = self.job_with(target, self.graph[target].build_inputs())?;
        let name = &job.derivation.name;
        let _alone = self
            .runner
            .alone(&job.key.to_string(), format_args!("building {name}"))?;
        let (work, state) = match self.runner.unfinished_work(&job, build)? {
            Some((work, state)) => {
                self.runner.note("this is the unfinished build: what you change in /build stays, and marks the output as edited by hand");
                (work, Some(state))
            }
            None => {
                if job.recorded_output(self.store)?.is_none() {
                    self.store.roots().end_build(job.key)?;
                }
                (self.runner.temporary_work_dir()?, None)
            }
        };
        let (mut request, _) =
            self.runner
                .build_request(&job, build, &work, self.runner.settings.compiler_cache)?;
        for (number, phase) in build.render_phases(&job.path_of()).into_iter().enumerate() {
            let file = format!("{SCRIPTS}/{}-{}", number + 1, StoreName::lossy(&phase.name));
            let script = Script {
                name: &phase.name,
                text: &phase.script,
                conventions: phase.conventions,
                is_check: false,
            };
            request.files.insert(file, script.to_run(&job)?);
        }
        self.runner.note(&format!(
            "the phases are in {SCRIPTS}; run one with `sh -e FILE`"
        ));
        let shell = || self.interact(request, build, &work, arguments);
        let Some(state) = state else { return shell() };
        let status = work.editing(state, shell);
        work.put_by(self.store, false);
        status?
    }

    /// As `build_shell`, for one check of an output that has been built.
    pub fn check_shell(
        &self,
        target: DerivationHash,
        check: &str,
        arguments: &[String],
    ) -> Result<i32> {
        let build = self.build_of(target)?;
        let refuse = |reason: String| Error::NotApplicable {
            name: self.graph[target].name.clone(),
            reason,
        };
        let Some(script) = build.checks.get(check) else {
            let known: Vec<&String> = build.checks.keys().collect();
            return Err(refuse(format!(
                "has no check {check:?}; its checks are {known:?}"
            )));
        };
        let job = self.job_with(target, self.graph[target].inputs())?;
        let output = match job.recorded_output(self.store)? {
            Some(output) if self.store.roots().hold(&output)? => output,
            _ => {
                return Err(refuse(
                    "has no output to check yet; build it first".to_owned(),
                ));
            }
        };
        let work = self.runner.temporary_work_dir()?;
        let (mut request, _) = self
            .runner
            .check_request(&job, build, check, &output, &work)?;
        let script = Script {
            name: check,
            text: &script.render(&job.path_of()),
            conventions: build.conventions.for_script(script),
            is_check: true,
        };
        request
            .files
            .insert(format!("{SCRIPTS}/check"), script.to_run(&job)?);
        self.runner
            .note(&format!("run the check with `sh -ex {SCRIPTS}/check`"));
        self.interact(request, build, &work, arguments)
    }

    fn build_of(&self, target: DerivationHash) -> Result<&Build> {
        self.graph.admit(&[target])?;
        self.graph[target]
            .as_build()
            .ok_or_else(|| Error::NotApplicable {
                name: self.graph[target].name.clone(),
                reason: "is not built from phases, so it has no sandbox".to_owned(),
            })
    }

    pub(crate) fn job_with(
        &self,
        target: DerivationHash,
        inputs: impl IntoIterator<Item = DerivationHash>,
    ) -> Result<Job<'_>> {
        let outputs = self.realise_all(&inputs.into_iter().collect::<Vec<DerivationHash>>())?;
        Ok(Job::new(target, &self.graph[target], |input| {
            outputs.get(&input).cloned()
        }))
    }

    fn interact(
        &self,
        mut request: Request,
        build: &Build,
        work: &WorkDir,
        arguments: &[String],
    ) -> Result<i32> {
        request.argv.extend_from_slice(arguments);
        let mut share = self.runner.capacity.join(build.resources.memory);
        let cores = share
            .acquire(|| self.runner.is_stopping())
            .ok_or(Error::Cancelled)?;
        let _jobserver = request.grant(cores, work)?;
        // Its history would count as an edit.
        request.set("HISTFILE", "");
        Ok(Sandbox::start_interactive(&request)?.wait().status)
    }
}
