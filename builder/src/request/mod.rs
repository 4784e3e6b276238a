//! What a user asks to have built: from named targets to objects, links and members.

mod install;
mod jobs;
mod repair;

use std::path::PathBuf;

use rstore_core::cache::Top;
use rstore_core::{DerivationHash, ObjectId, Store};

use crate::error::{Error, Result};
use crate::event::Listener;
use crate::slurm::Submission;
use crate::{Builder, Earlier, Event, Outcome, Plan, Settings, Target, TargetKind, Targets, Task};
pub use install::keep_options;
pub use jobs::Jobs;

/// Why what a store borrows may go, and what to do.
pub const UNLEASED: &str = "no lease can be written in the upstream, so its `gc` may take what you borrow; \
    run `rstore upstream` on a host that can write its roots/leases, or `rstore upstream copy`";

pub struct Request<'a> {
    store: &'a Store,
    targets: &'a Targets,
    settings: Settings,
    listener: Listener<'a>,
}

/// What `build` does besides realising its targets.
#[derive(Clone, Copy)]
pub struct Extras {
    /// Builds each a second time, and fails if the bytes differ.
    pub reproduce: bool,
    /// Leaves `result` links in the current folder.
    pub link: bool,
    /// Does not wait for jobs.
    pub detach: bool,
}

pub enum Ended {
    Built(Built),
    Submitted(Submission),
}

pub struct Built {
    /// In the targets' order.
    pub objects: Vec<ObjectId>,
    pub outcome: Outcome,
}

fn link_name(position: usize) -> PathBuf {
    match position {
        0 => PathBuf::from("result"),
        _ => PathBuf::from(format!("result-{}", position + 1)),
    }
}

impl<'a> Request<'a> {
    pub fn new(
        store: &'a Store,
        targets: &'a Targets,
        settings: Settings,
        listener: &'a (dyn Fn(Event<'_>) + Sync),
    ) -> Self {
        let mut request = Self {
            store,
            targets,
            settings,
            listener,
        };
        if request.settings.earlier == Earlier::Discard {
            let named = targets.graph.with_parts(&targets.derivations());
            request.settings.replace.extend(named);
        }
        request
    }

    fn builder(&self) -> Builder<'_> {
        Builder::new(
            self.store,
            &self.targets.graph,
            &self.settings,
            self.listener,
        )
    }

    /// What `realise` would do.
    pub fn forecast(&self) -> Result<(Plan, Vec<Task>)> {
        let planner = self.builder().planner;
        let plan = planner.plan(&self.targets.derivations())?;
        let tasks = planner.tasks(&plan);
        Ok((plan, tasks))
    }

    /// Puts every target into the store. With `jobs`, nothing is built on this host.
    pub fn realise(&mut self, jobs: Option<&Jobs>) -> Result<Built> {
        let in_jobs = jobs.map(|jobs| self.see_through(jobs)).transpose()?;
        let mut outcome = self.builder().realise(&self.targets.derivations());
        self.settings.replace.clear();
        Error::if_any(std::mem::take(&mut outcome.errors))?;
        if self.store.borrowing().has_borrowed_unleased() {
            (self.listener)(Event::Note(UNLEASED));
        }
        let object_of = |target: &Target| match &target.kind {
            TargetKind::Package { drv, .. } => {
                (self.listener)(Event::Ready(&self.targets.graph[*drv]));
                Ok(outcome.outputs[drv].clone())
            }
            TargetKind::Object(id) => {
                Ok(self.store.roots().hold_usable(id).map(|()| id.clone())?)
            }
        };
        let objects = self
            .targets
            .list
            .iter()
            .map(object_of)
            .collect::<Result<_>>()?;
        Ok(Built {
            objects,
            outcome: in_jobs.unwrap_or(outcome),
        })
    }

    pub fn build(&mut self, jobs: Option<&Jobs>, extras: Extras) -> Result<Ended> {
        if let Some(jobs) = jobs.filter(|_| extras.detach)
            && let Some(submission) = self.detach(jobs, extras.link)?
        {
            return Ok(Ended::Submitted(submission));
        }
        let built = self.realise(jobs.filter(|_| !extras.detach))?;
        let named = self.targets.graph.with_parts(&self.targets.derivations());
        for drv in named.into_iter().filter(|_| extras.reproduce) {
            self.builder().reproduce(drv)?;
            (self.listener)(Event::Reproduced(&self.targets.graph[drv]));
        }
        for (target, id) in self.targets.list.iter().zip(&built.objects) {
            // Only advice to `gc`, which a reader of the store cannot give.
            let _ = target
                .drv()
                .map(|drv| self.store.collector().note_wanted(id, drv));
        }
        for (position, id) in built.objects.iter().enumerate().filter(|_| extras.link) {
            self.store
                .roots()
                .link(&link_name(position), id)
                .map_err(|error| {
                    let path = self.store.path(id);
                    let hint = format!(
                        "{} is built; pass --no-link to do without the link",
                        path.display()
                    );
                    Error::failed(error.to_string(), hint)
                })?;
        }
        Ok(Ended::Built(built))
    }

    /// Realises the targets for a cache or an archive.
    pub fn tops(&mut self) -> Result<Vec<Top>> {
        let derivations = self.targets.list.iter().map(Target::drv);
        Ok(self
            .realise(None)?
            .objects
            .into_iter()
            .zip(derivations)
            .collect())
    }

    /// Runs a shell in the sandbox of the target's build or of one check, and returns its status.
    pub fn shell(&mut self, check: Option<&str>, script: Option<String>) -> Result<i32> {
        let drv: DerivationHash = self.targets.package()?;
        let arguments = Vec::from_iter(script.into_iter().flat_map(|text| ["-c".to_owned(), text]));
        self.settings.replace.clear();
        match check {
            Some(check) => self.builder().check_shell(drv, check, &arguments),
            None => self.builder().build_shell(drv, &arguments),
        }
    }
}
