//! Does the work that the planner finds, in parallel.

pub(crate) mod capacity;
pub(crate) mod checks;
pub(crate) mod log;
mod make;
pub(crate) mod phases;
pub(crate) mod repair;
mod reproduce;
pub(crate) mod runner;
pub(crate) mod script;
pub(crate) mod shell;
pub(crate) mod strict;
pub(crate) mod whole;
pub(crate) mod work;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard, Once, mpsc};

use rstore_core::{BuildKey, DerivationHash, ObjectId, Store, StoreName};
use rstore_derivations::{Graph, Kind};

use crate::error::{Error, Result};
use crate::job::Job;

use crate::plan::{Question, Walk, Work, advice};
use crate::{Event, Planner, Settings, Total};
use runner::Runner;

#[derive(Debug, Default)]
pub struct Outcome {
    /// Each derivation whose output is known and has passed its checks.
    pub outputs: HashMap<DerivationHash, ObjectId>,
    pub built: Vec<StoreName>,
    pub fetched: Vec<StoreName>,
    pub checked: Vec<StoreName>,
    pub errors: Vec<Error>,
}

/// Gives each piece of work that the planner finds to the runner.
pub struct Builder<'a> {
    pub(crate) store: &'a Store,
    pub(crate) graph: &'a Graph,
    pub planner: Planner<'a>,
    pub(crate) runner: Runner<'a>,
}

enum Report<'a> {
    /// The work needs its cores no more, though it may still be waiting for the disk.
    Idle {
        ran_scripts: bool,
    },
    Finished(Box<Job<'a>>, Work, std::thread::Result<Result<bool>>),
}

/// For each job that may run, this many may be running or storing their outputs.
const THREADS_PER_JOB: usize = 3;

struct Execution<'a> {
    builder: &'a Builder<'a>,
    /// The builds that may have left a root to be ended.
    unfinished: Mutex<HashSet<BuildKey>>,
}

impl<'a> Builder<'a> {
    pub fn new(
        store: &'a Store,
        graph: &'a Graph,
        settings: &'a Settings,
        listener: &'a (dyn Fn(Event<'_>) + Sync),
    ) -> Self {
        let planner = Planner::new(store, graph, settings);
        Self {
            store,
            graph,
            planner,
            runner: Runner::new(planner, listener),
        }
    }

    /// Puts the targets into the store, whole and with their checks passed.
    pub fn realise(&self, targets: &[DerivationHash]) -> Outcome {
        let mut outcome = Outcome::default();
        self.runner.cancelled.store(false, Ordering::Relaxed);
        let execution = Execution {
            builder: self,
            // A root that is missed here only lasts until it is stale.
            unfinished: Mutex::new(self.store.roots().unfinished_builds().unwrap_or_default()),
        };
        let admitted = self.graph.admit(targets).map_err(Error::from);
        match admitted.and_then(|()| self.runner.fetcher.correct_records()) {
            Ok(()) => execution.run(targets, &mut outcome),
            Err(error) => outcome.errors.push(error),
        }
        if self.runner.settings.stop.load(Ordering::Relaxed) {
            outcome.errors.push(Error::Cancelled);
        }
        if outcome.errors.is_empty() {
            let tops = targets.iter().map(|target| &outcome.outputs[target]);
            outcome
                .errors
                .extend(self.runner.require_whole_outputs(tops).err());
        }
        outcome
    }

    pub(crate) fn realise_all(
        &self,
        targets: &[DerivationHash],
    ) -> Result<HashMap<DerivationHash, ObjectId>> {
        let outcome = self.realise(targets);
        outcome
            .errors
            .into_iter()
            .next()
            .map_or(Ok(outcome.outputs), Err)
    }

    /// Tells of the work ahead, and refuses it if the disk cannot hold it.
    fn look_ahead(&self, targets: &[DerivationHash]) -> Result<()> {
        let graph = self.graph;
        let has_figures = |drv: &DerivationHash| match &graph[*drv].kind {
            Kind::Build(it) => it.resources.time.is_some() || it.resources.disk.is_some(),
            Kind::Download(it) => it.size.is_some(),
            Kind::Conda(_) => true,
            Kind::Source(_) => false,
        };
        if !graph.in_order(targets).iter().any(has_figures) {
            return Ok(());
        }
        let plan = self.planner.plan(targets)?;
        let tasks = self.planner.tasks(&plan);
        let total = Total::of(&tasks);
        if total.is_large() {
            let timed = tasks
                .iter()
                .filter_map(|it| Some((graph[it.drv].name.as_str(), it.estimate?)));
            (self.runner.listener)(Event::Ahead {
                total,
                builds: &Vec::from_iter(timed),
            });
            advice(graph, &tasks).for_each(|it| self.runner.note(it));
        }
        self.planner.require_room(&plan, &tasks)
    }

    /// True if there was anything to do.
    fn perform(&self, job: &Job<'_>, work: &Work, idle: &dyn Fn()) -> Result<bool> {
        let answer = match work {
            Work::Ask(Question::Output) => self.planner.ask_for_output(job)?,
            Work::Ask(Question::Checks(output)) => self.planner.ask_for_checks(job, output)?,
            Work::Ask(Question::Object(output)) => {
                return Ok(self
                    .runner
                    .fetcher
                    .pull(output, &BTreeSet::new())?
                    .is_some());
            }
            Work::Check(output, checks) => return self.runner.check(job, output, checks),
            Work::Make(_) => {
                let made = self.runner.make(job, idle)?;
                // Here if it can be, so that the walk does not wait for the disk.
                let build = job.derivation.as_build();
                if build.is_some_and(|it| it.checks.is_empty())
                    && let Some(output) = job.recorded_output(self.store)?
                {
                    self.record_realisation(job, &output)?;
                }
                return Ok(made);
            }
        };
        answer.map_or(Ok(()), |answer| answer.record(self.store))?;
        Ok(false)
    }

    fn record_realisation(&self, job: &Job<'_>, output: &ObjectId) -> rstore_core::Result<()> {
        let is_new = !matches!(job.derivation.kind, Kind::Source(_))
            && (self.store)
                .records()
                .record_realisation(output, &job.realisation(output))?;
        if is_new && job.derivation.as_build().is_some() {
            self.planner.remember(job, output)?;
        }
        Ok(())
    }
}

fn runs_scripts(job: &Job<'_>, work: &Work) -> bool {
    job.derivation.as_build().is_some() && !matches!(work, Work::Ask(_))
}

impl Execution<'_> {
    fn run(&self, targets: &[DerivationHash], outcome: &mut Outcome) {
        let (builder, jobs) = (
            self.builder,
            self.builder.runner.settings.usable_jobs().get(),
        );
        let mut walk = Walk::new(builder.graph, targets);
        let (sender, finished) = mpsc::channel();
        std::thread::scope(|scope| {
            let (mut running, mut scripts, mut threads, mut has_looked) = (0, 0, 0, false);
            loop {
                let conclude = |job: &Job<'_>, output: &ObjectId| self.conclude(job, output);
                for error in walk.advance(&builder.planner, &conclude, threads == 0) {
                    self.fail(error, outcome);
                }
                // Only once there is something to make, so that a build with nothing to do plans once.
                let makes = |(job, work): &(Job<'_>, Work)| {
                    matches!(work, Work::Make(_)) && !matches!(job.derivation.kind, Kind::Source(_))
                };
                if !has_looked && walk.ready.iter().any(makes) {
                    has_looked = true;
                    if let Err(error) = builder.look_ahead(targets) {
                        builder.runner.cancelled.store(true, Ordering::Relaxed);
                        self.fail(error, outcome);
                    }
                }
                let room = match builder.runner.is_stopping() {
                    true => 0,
                    false => (jobs - running).min(jobs.saturating_mul(THREADS_PER_JOB) - threads),
                };
                let starting: Vec<_> = walk.ready.drain(..room.min(walk.ready.len())).collect();
                // Told first, or whichever starts a moment sooner would take every core.
                scripts += starting
                    .iter()
                    .filter(|(job, work)| runs_scripts(job, work))
                    .count();
                builder.runner.capacity.expect(scripts);
                for (job, work) in starting {
                    (running, threads) = (running + 1, threads + 1);
                    if matches!(work, Work::Make(_)) {
                        self.unfinished().insert(job.key);
                    }
                    let sender = sender.clone();
                    scope.spawn(move || {
                        let (once, ran_scripts) = (Once::new(), runs_scripts(&job, &work));
                        let idle =
                            || once.call_once(|| drop(sender.send(Report::Idle { ran_scripts })));
                        // A panic must reach the loop, which would otherwise wait for ever.
                        let perform = AssertUnwindSafe(|| builder.perform(&job, &work, &idle));
                        let result = catch_unwind(perform);
                        // After a failure is known, so that nothing starts in its place.
                        let _ = sender.send(Report::Finished(Box::new(job), work, result));
                        idle();
                    });
                }
                if running + threads == 0 {
                    break;
                }
                match finished.recv().expect("this thread holds a sender") {
                    Report::Idle { ran_scripts } => {
                        (running, scripts) = (running - 1, scripts - usize::from(ran_scripts));
                    }
                    Report::Finished(job, work, result) => {
                        threads -= 1;
                        match result.unwrap_or_else(|panic| resume_unwind(panic)) {
                            Ok(did_work) => {
                                if did_work {
                                    outcome.note(&job, &work);
                                }
                                walk.unblock(job.drv);
                            }
                            Err(error) => self.fail(error, outcome),
                        }
                    }
                }
            }
        });
        outcome.outputs = walk.known.outputs;
    }

    fn unfinished(&self) -> MutexGuard<'_, HashSet<BuildKey>> {
        self.unfinished.lock().expect("no holder panics")
    }

    fn conclude(&self, job: &Job<'_>, output: &ObjectId) -> Result<()> {
        (self.builder.runner.listener)(Event::Settled(&job.derivation.name));
        let mut recorded = self.builder.record_realisation(job, output);
        if self.unfinished().remove(&job.key) {
            recorded = recorded.and_then(|()| self.builder.store.roots().end_build(job.key));
        }
        match recorded {
            // A reader of a shared store may still learn that there is nothing to do.
            Err(rstore_core::Error::Io { source, .. })
                if matches!(
                    source.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
                ) =>
            {
                Ok(())
            }
            other => Ok(other?),
        }
    }

    fn fail(&self, error: Error, outcome: &mut Outcome) {
        if !self.builder.runner.settings.keep_going {
            // Stopping the other builds loses little, since their finished phases are kept.
            self.builder.runner.cancelled.store(true, Ordering::Relaxed);
        }
        if !matches!(error, Error::Cancelled) {
            outcome.errors.push(error);
        }
    }
}

impl Outcome {
    fn note(&mut self, job: &Job<'_>, work: &Work) {
        let list = match work {
            Work::Ask(_) => &mut self.fetched,
            Work::Make(_) => &mut self.built,
            Work::Check(..) => &mut self.checked,
        };
        list.extend(
            job.derivation
                .as_build()
                .map(|_| job.derivation.name.clone()),
        );
    }
}
