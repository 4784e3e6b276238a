//! The flags of a build, as Slurm jobs take them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rstore_builder::Outcome;
use rstore_builder::slurm::{Submission, path_flag};
use rstore_core::ObjectId;

use crate::args::building::{Building, stop_on_signals};
use crate::args::slurm::SbatchFlag;
use crate::error::{Result, fail_with};
use crate::output::{joined, say};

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
        let mut settings = self.flags.settings(self.context)?;
        if let Some(submission) = submission {
            let targets = self.targets.derivations();
            settings.stop = stop;
            self.with_settings(&settings, |builder| {
                builder.wait_for(&submission, &targets, &mut outcome)
            })?;
            fail_with(outcome.errors.drain(..))?;
        }
        Ok((self.realise_with(&settings)?.0, outcome))
    }
}
