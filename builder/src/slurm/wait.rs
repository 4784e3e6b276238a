//! Seeing a submission through, on the host that made it.

use std::time::{Duration, Instant};

use rstore_core::{DerivationHash, Store};

use super::Submitter;
use super::journal::Ending;
use super::submission::{FILE_PATIENCE, JobState, Submission};
use crate::error::{Error, Result};
use crate::{Outcome, Status, quoted_lines, tail};

impl Submitter<'_> {
    /// Replays the jobs' events until they end, and adds their work and failures to `outcome`.
    /// Without failures, the targets are then done in this host's sight.
    pub fn wait_for(
        &self,
        submission: &Submission,
        targets: &[DerivationHash],
        outcome: &mut Outcome,
    ) -> Result<()> {
        let has_failed = |ending: &Ending| matches!(ending, Ending::Failed { .. });
        let gives_up = |endings: &[Ending]| {
            self.builder.runner.is_stopping()
                || (!self.builder.runner.settings.keep_going && endings.iter().any(has_failed))
        };
        let states = submission.follow(self.builder.store, self.builder.runner.listener, &gives_up);
        if states.iter().any(|it| matches!(it, JobState::Present(..))) {
            submission.cancel()?;
            self.builder
                .runner
                .note("cancelled the jobs that were left");
        }
        if self.builder.runner.is_stopping() {
            return Err(Error::Cancelled);
        }
        outcome
            .errors
            .extend(submission.failures(self.builder.store, &states));
        for state in states {
            if let JobState::Ended(Ending::Done { built, checked }) = state {
                outcome.built.extend(built);
                outcome.checked.extend(checked);
            }
        }
        match outcome.errors.is_empty() {
            true => self.wait_to_see(targets),
            false => Ok(()),
        }
    }

    /// This host looked for the records before the jobs wrote them, and may remember that.
    fn wait_to_see(&self, targets: &[DerivationHash]) -> Result<()> {
        let started = Instant::now();
        while started.elapsed() < FILE_PATIENCE && !self.builder.runner.is_stopping() {
            self.builder.store.look_again();
            let plan = self.builder.planner.plan(targets)?;
            if targets
                .iter()
                .all(|it| plan.steps[it].status == Status::Done)
            {
                return Ok(());
            }
            std::thread::sleep(Duration::from_secs(1));
        }
        Err(Error::failed(
            "the jobs have ended, and this host does not see what they built",
            "check that the nodes share the store, and run this again",
        ))
    }
}

impl Submission {
    /// The builds that a store remembers, oldest first: the one with this job, all, or the last.
    pub fn chosen(store: &Store, job: Option<&str>, all: bool) -> Result<Vec<Self>> {
        let mut found = Self::all(store)?;
        found.retain(|it| job.is_none_or(|id| it.jobs.iter().any(|job| job.id == id)));
        if let Some(id) = job.filter(|_| found.is_empty()) {
            let problem = format!("no build in this store has job {id}");
            return Err(Error::wrong_request(
                problem,
                "`rstore status --all` lists them",
            ));
        }
        Ok(found.split_off(if all {
            0
        } else {
            found.len().saturating_sub(1)
        }))
    }

    /// An error for each job that failed, or else for the first that Slurm stopped.
    pub fn failures(&self, store: &Store, states: &[JobState]) -> Vec<Error> {
        let (mut failed, mut stopped) = (Vec::new(), None);
        for (job, state) in self.jobs.iter().zip(states) {
            match state {
                JobState::Ended(Ending::Failed { message, hints }) => {
                    failed.push(Error::failed(
                        format!("in job {}, {message}", job.id),
                        hints.join("\n"),
                    ));
                }
                JobState::Stopped(how) if stopped.is_none() => {
                    let said = quoted_lines(&tail(&self.log(store, job)).unwrap_or_default());
                    let names = Vec::from_iter(job.names.iter().map(|it| it.as_str())).join(", ");
                    stopped = Some(Error::failed(
                        format!("job {} ({names}) did not finish: {how}{said}", job.id),
                        format!("this goes on where it was: {}", self.command),
                    ));
                }
                _ => {}
            }
        }
        failed.extend(stopped.filter(|_| failed.is_empty()));
        failed
    }
}
