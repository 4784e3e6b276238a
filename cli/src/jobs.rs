//! A build as Slurm jobs, from the side that submits them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rstore_builder::slurm::{Ending, FILE_PATIENCE, JobState, Submission, Submitted};
use rstore_builder::{Event, Outcome, Status, quoted_lines, tail};
use rstore_core::{ObjectId, Store};

use crate::building::{Building, stop_on_signals};
use crate::error::{CommandError, Result};
use crate::output::{joined, say};
use crate::progress::Display;
use crate::slurm::{SbatchFlag, path_flag};

impl Building<'_> {
    /// Submits what is missing. The jobs make the `links` to the targets, if there are any.
    pub fn submit(
        &self,
        sbatch: &SbatchFlag,
        links: &[(std::path::PathBuf, rstore_core::DerivationHash)],
        stop: &Arc<AtomicBool>,
    ) -> Result<(Option<Submission>, Outcome)> {
        let site = sbatch.site(self.context)?;
        let mut arguments = vec![
            "job".to_owned(),
            path_flag("store", self.store.layout().root())?,
        ];
        arguments.extend(self.flags.for_jobs()?);
        for (link, drv) in links {
            arguments.extend([path_flag("link", link)?, format!("--linked={drv}")]);
        }
        let recipes = self.targets.freeze_all(self.store)?;
        // In a shared store, `with_settings` sees to it.
        if self.context.config.group.is_none() {
            stop_on_signals(stop);
        }
        let mut settings = self.first_settings()?;
        settings.stop = stop.clone();
        let (submission, outcome) = self.with_settings(&settings, |builder| {
            builder.submit(
                &self.targets.derivations(),
                &site,
                recipes,
                &arguments,
                self.targets.command_typed(),
            )
        })?;
        for job in submission.iter().flat_map(|submission| &submission.jobs) {
            say(format!(
                "submitted job {}: {}",
                job.id,
                joined(&job.names, ", ")
            ));
        }
        Ok((submission, outcome))
    }

    /// As `realise`, but nothing is built on this host.
    pub fn realise_as_jobs(&self, sbatch: &SbatchFlag) -> Result<(Vec<ObjectId>, Outcome)> {
        let stop = Arc::new(AtomicBool::new(false));
        let (submission, mut outcome) = self.submit(sbatch, &[], &stop)?;
        if let Some(submission) = submission {
            let has_failed = |ending: &Ending| matches!(ending, Ending::Failed { .. });
            let gives_up = |endings: &[Ending]| {
                stop.load(Ordering::Relaxed)
                    || (!self.flags.keep_going && endings.iter().any(has_failed))
            };
            let states = follow(self.store, &submission, &gives_up);
            if states
                .iter()
                .any(|state| matches!(state, JobState::Present(..)))
            {
                submission.cancel()?;
                say("cancelled the jobs that were left");
            }
            if stop.load(Ordering::Relaxed) {
                return Err(rstore_builder::Error::Cancelled.into());
            }
            conclude(self.store, &submission, &states)?;
            for state in states {
                if let JobState::Ended(Ending::Done { built, checked }) = state {
                    outcome.built.extend(built);
                    outcome.checked.extend(checked);
                }
            }
        }
        self.wait_to_see_outputs(&stop)?;
        let settings = self.flags.settings(self.context)?;
        Ok((self.realise_with(&settings)?.0, outcome))
    }

    /// This host looked for the records before the jobs wrote them, and may remember that.
    fn wait_to_see_outputs(&self, stop: &AtomicBool) -> Result {
        let (tops, started) = (self.targets.derivations(), Instant::now());
        while started.elapsed() < FILE_PATIENCE && !stop.load(Ordering::Relaxed) {
            self.store.look_again();
            let plan = self.with_builder(|builder| builder.plan(&tops))?;
            if tops
                .iter()
                .all(|drv| plan.steps[drv].status == Status::Done)
            {
                return Ok(());
            }
            std::thread::sleep(Duration::from_secs(1));
        }
        Err(
            CommandError::failed("the jobs have ended, and this host does not see what they built")
                .hint("check that the nodes share the store, and run this again"),
        )
    }
}

/// Shows the jobs' progress as that of a local build.
pub fn follow(
    store: &Store,
    submission: &Submission,
    enough: &dyn Fn(&[Ending]) -> bool,
) -> Vec<JobState> {
    let display = Display::default();
    submission.follow(store, &|event: Event<'_>| display.show(event), enough)
}

/// Fails as the first job that failed did, or else for the first that Slurm stopped.
pub fn conclude(store: &Store, submission: &Submission, states: &[JobState]) -> Result {
    let jobs = || submission.jobs.iter().zip(states);
    let mut errors: Vec<CommandError> = jobs()
        .filter_map(|(job, state)| match state {
            JobState::Ended(Ending::Failed { message, hints }) => {
                let error = CommandError::failed(format!("in job {}, {message}", job.id));
                Some(hints.iter().fold(error, CommandError::hint))
            }
            _ => None,
        })
        .collect();
    let stopped = jobs().find_map(|(job, state)| match state {
        JobState::Stopped(how) => Some(stopped(store, submission, job, how)),
        _ => None,
    });
    let Some(last) = errors.pop().or(stopped) else {
        return Ok(());
    };
    for error in errors {
        error.report();
    }
    Err(last)
}

fn stopped(store: &Store, submission: &Submission, job: &Submitted, how: &str) -> CommandError {
    let said = quoted_lines(&tail(&submission.log(store, job)).unwrap_or_default());
    let names = joined(&job.names, ", ");
    CommandError::failed(format!(
        "job {} ({names}) did not finish: {how}{said}",
        job.id
    ))
    .hint(format!("this goes on where it was: {}", submission.command))
}
