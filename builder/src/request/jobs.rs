//! A request that Slurm's jobs carry out.

use std::path::PathBuf;

use rstore_core::DerivationHash;

use super::{Request, link_name};
use crate::error::{Error, Result};
use crate::slurm::{Site, Submission, Submitter, path_flag};
use crate::{Event, Outcome};

pub struct Jobs {
    pub site: Site,
    /// The flags that give a job this request's settings.
    pub flags: Vec<String>,
    /// What the user typed, for the record.
    pub command: String,
}

impl Request<'_> {
    /// Submits what is missing, if anything is, and does not wait. The jobs make the links.
    pub(super) fn detach(&mut self, jobs: &Jobs, link: bool) -> Result<Option<Submission>> {
        let targets = self.targets.list.iter().enumerate().filter(|_| link);
        let links = Vec::from_iter(targets.filter_map(|(at, it)| Some((link_name(at), it.drv()?))));
        let (submission, outcome) = self.submit(jobs, &links)?;
        for (link, drv) in links.iter().filter(|_| submission.is_some()) {
            if let Some(id) = outcome.outputs.get(drv) {
                self.store.roots().link(link, id)?;
            }
        }
        Ok(submission)
    }

    pub(super) fn see_through(&mut self, jobs: &Jobs) -> Result<Outcome> {
        let (submission, mut outcome) = self.submit(jobs, &[])?;
        if let Some(submission) = submission {
            let builder = &self.builder();
            Submitter { builder }.wait_for(
                &submission,
                &self.targets.derivations(),
                &mut outcome,
            )?;
        }
        Error::if_any(std::mem::take(&mut outcome.errors)).map(|()| outcome)
    }

    fn submit(
        &mut self,
        jobs: &Jobs,
        links: &[(PathBuf, DerivationHash)],
    ) -> Result<(Option<Submission>, Outcome)> {
        let mut arguments = vec![
            "job".to_owned(),
            path_flag("store", self.store.layout().root())?,
        ];
        arguments.extend_from_slice(&jobs.flags);
        for (link, drv) in links {
            arguments.extend([path_flag("link", link)?, format!("--linked={drv}")]);
        }
        let recipes = self.targets.freeze_all(self.store, self.listener)?;
        let command = self.targets.without_secrets(jobs.command.clone());
        let (submission, outcome) = Submitter {
            builder: &self.builder(),
        }
        .submit(
            &self.targets.derivations(),
            &jobs.site,
            recipes,
            &arguments,
            command,
        )?;
        // The jobs have been told what to replace.
        self.settings.replace.clear();
        for job in submission.iter().flat_map(|it| &it.jobs) {
            (self.listener)(Event::Submitted {
                job: &job.id,
                names: &job.names,
            });
        }
        Ok((submission, outcome))
    }
}
