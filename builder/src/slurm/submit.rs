//! Turning what a build lacks into Slurm jobs on a store that the nodes share.

use std::collections::{BTreeSet, HashSet};

use rstore_core::{DerivationHash, ObjectId, StoreName, disk, now};

use super::batch::{Batch, Step, batches};
use super::commands::ask;
use super::queue;
use super::site::Site;
use super::sizing::{Cost, Size};
use super::submission::{Submission, Submitted};
use crate::error::{Error, Result};
use crate::plan::Reason;
use crate::{Builder, Outcome, Plan, Status};

const FIXED_OPTIONS: [&str; 8] = [
    "--parsable",
    "--nodes=1",
    "--ntasks=1",
    "--output=%j.log",
    "--open-mode=append",
    "--kill-on-invalid-dep=yes",
    // A job that is warned of its time limit queues itself again, as does a preempted one.
    "--signal=B:USR1@20",
    "--requeue",
];

/// Has Slurm's jobs do a builder's work.
pub struct Submitter<'a> {
    pub builder: &'a Builder<'a>,
}

impl Submitter<'_> {
    /// Fetches whatever the targets need, and submits the rest, if there is any. `arguments`
    /// make rstore run one job, when the submission's name and the job's position follow.
    pub fn submit(
        &self,
        targets: &[DerivationHash],
        site: &Site,
        recipes: Vec<ObjectId>,
        arguments: &[String],
        command: String,
    ) -> Result<(Option<Submission>, Outcome)> {
        self.builder.graph.admit(targets)?;
        self.builder.runner.fetcher.correct_records()?;
        let plan = self.builder.planner.plan(targets)?;
        let (steps, mut held, outcome) = self.prepare(&plan)?;
        let batches = batches(&steps);
        if batches.is_empty() {
            return Ok((None, outcome));
        }
        let site = &site.on_this_cluster()?;
        let available = Size::available(site.chosen_partition().as_deref())?;
        held.extend(recipes.iter().cloned());
        let mut submission = Submission {
            name: format!("jobs-{}-{}", now(), &disk::random_name()[..4]).parse()?,
            created: now(),
            command,
            cluster: queue::cluster(),
            recipes,
            jobs: Vec::new(),
        };
        // A job that starts at once waits for this before it reads the record.
        let _incomplete = self
            .builder
            .store
            .locks()
            .lock(submission.name.as_str(), || ())?;
        self.builder
            .store
            .create_folder(&submission.folder(self.builder.store))?;
        let submitted = batches.into_iter().try_for_each(|batch| {
            let members = batch.members.iter();
            let disowned = members.filter(|drv| plan.steps[drv].reason == Some(Reason::Disowned));
            let replace = disowned.map(|drv| format!("--replace={drv}"));
            let arguments: Vec<String> = arguments.iter().cloned().chain(replace).collect();
            self.submit_batch(&mut submission, batch, site, available, &arguments)
        });
        let recorded = submitted.and_then(|()| {
            submission.keep(self.builder.store, held)?;
            submission.save(self.builder.store)
        });
        recorded.inspect_err(|_| drop(submission.cancel()))?;
        Ok((Some(submission), outcome))
    }

    /// Compute nodes have no network, so all that comes from outside is fetched here.
    fn prepare(
        &self,
        plan: &Plan,
    ) -> Result<(Vec<Step<DerivationHash>>, BTreeSet<ObjectId>, Outcome)> {
        for answer in &plan.answers {
            answer.record(self.builder.store)?;
        }
        // What is done counts as unfinished while anything below it is, such as a new check.
        let mut waiting = HashSet::new();
        for drv in &plan.order {
            let derivation = &self.builder.graph[*drv];
            let has_work = matches!(plan.steps[drv].status, Status::ToBuild | Status::ToCheck);
            let is_held_up = derivation.inputs().iter().any(|it| waiting.contains(it));
            if derivation.as_build().is_some() && (has_work || is_held_up) {
                waiting.insert(*drv);
            }
        }
        let is_needed = |drv: &DerivationHash| {
            plan.steps[drv].needs_object
                || plan.steps[drv].runs_checks
                || plan.steps[drv].reason.is_some()
        };
        let is_job = |drv: &DerivationHash| is_needed(drv) && waiting.contains(drv);
        let mut present = plan.order.clone();
        present.retain(|drv| is_needed(drv) && !is_job(drv));
        let mut outcome = self.builder.realise(&present);
        if let Some(error) = outcome.errors.drain(..).next() {
            return Err(error);
        }
        let mut held: BTreeSet<ObjectId> = present
            .iter()
            .map(|drv| outcome.outputs[drv].clone())
            .collect();
        for step in plan
            .order
            .iter()
            .filter(|drv| is_job(drv))
            .map(|drv| &plan.steps[drv])
        {
            if let Some(output) = &step.output
                && (self.builder.store.roots().hold(output)?
                    || self
                        .builder
                        .runner
                        .fetcher
                        .pull(output, &BTreeSet::new())?
                        .is_some())
            {
                held.insert(output.clone());
            }
        }
        let step = |drv: &DerivationHash| Step {
            id: *drv,
            inputs: self.builder.graph[*drv].inputs().into_iter().collect(),
            is_large: is_job(drv).then(|| {
                plan.steps[drv].status == Status::ToBuild
                    && self.builder.planner.cost(*drv).is_large()
            }),
        };
        Ok((plan.order.iter().map(step).collect(), held, outcome))
    }

    fn submit_batch(
        &self,
        submission: &mut Submission,
        batch: Batch<DerivationHash>,
        site: &Site,
        available: Size,
        arguments: &[String],
    ) -> Result<()> {
        if self.builder.runner.is_stopping() {
            return Err(Error::Cancelled);
        }
        let costs: Vec<Cost> = batch
            .members
            .iter()
            .map(|drv| self.builder.planner.cost(*drv))
            .collect();
        let size = available.needed(
            &costs,
            self.builder
                .runner
                .settings
                .cores
                .map(|cores| cores.get() as u64),
        );
        let name_of = |drv: &DerivationHash| self.builder.graph[*drv].name.clone();
        let names: Vec<StoreName> = batch.members.iter().map(name_of).collect();
        let mut options = vec![
            format!("--job-name=rstore-{}", names[names.len() - 1]),
            format!(
                "--chdir={}",
                submission.folder(self.builder.store).display()
            ),
            format!("--cpus-per-task={}", size.cpus),
            format!("--time={}", size.minutes),
        ];
        options.extend(site.memory(size.memory));
        options.extend(FIXED_OPTIONS.map(String::from));
        if !batch.after.is_empty() {
            let ids = batch
                .after
                .iter()
                .map(|at| submission.jobs[*at].id.as_str());
            options.push(format!(
                "--dependency=afterok:{}",
                Vec::from_iter(ids).join(":")
            ));
        }
        options.extend(site.options(None));

        let (rstore, position) = (
            site.rstore.to_string_lossy(),
            submission.jobs.len().to_string(),
        );
        let words = arguments.iter().map(String::as_str);
        let words = [&*rstore]
            .into_iter()
            .chain(words)
            .chain([submission.name.as_str(), &position]);
        let line = shlex::try_join(words).expect("no argument of a process holds a NUL");
        let said = ask("sbatch", options, &format!("#!/bin/sh\nexec {line}\n"))?;
        let known = Vec::from_iter(submission.jobs.iter().map(|job| job.id.as_str()));
        let id = queue::submitted_id(&said, &submission.folder(self.builder.store), &known)?;
        submission.jobs.push(Submitted {
            id,
            derivations: batch.members,
            names,
        });
        Ok(())
    }
}
