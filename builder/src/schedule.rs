//! Realises targets in parallel, doing only what they turn out to need.
//!
//! A build key is known only once the inputs' content is, so there is no plan up front.
//! Each derivation goes as far as records take it, and then waits for inputs or for work.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::io::ErrorKind;
use std::mem::{Discriminant, discriminant};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Once, mpsc};

use rayon::prelude::*;
use rstore_core::{BuildKey, CheckKey, DerivationHash, ObjectId};
use rstore_derivations::Kind;

use crate::error::{Error, Result};
use crate::job::Job;
use crate::{Builder, Outcome};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    #[default]
    Nothing,
    /// The output's name, with its checks passed. Records are enough for that.
    Name,
    Object,
}

#[derive(Default)]
struct Node {
    wanted: Need,
    reached: Need,
    /// Inputs and work that it waits for. A failed one is waited for for ever.
    blockers: usize,
    waiters: Vec<(DerivationHash, Need)>,
    /// What the caches have been asked for, each once.
    asked: Vec<Discriminant<Question>>,
}

enum Question {
    Output,
    Checks(ObjectId),
    Object(ObjectId),
}

enum Work {
    Ask(Question),
    Make,
    Check(ObjectId, BTreeMap<String, CheckKey>),
}

enum Report<'a> {
    /// The work needs its cores no more, though it may still be waiting for the disk.
    Idle,
    Finished(Box<Job<'a>>, Work, std::thread::Result<Result<bool>>),
}

/// For each job that may run, this many may be running or storing their outputs.
const THREADS_PER_JOB: usize = 3;

/// The records of this many derivations are worth reading on all cores.
const WIDE: usize = 16;

struct Schedule<'a> {
    builder: &'a Builder<'a>,
    nodes: HashMap<DerivationHash, Node>,
    to_advance: Vec<DerivationHash>,
    ready: VecDeque<(Job<'a>, Work)>,
    /// The builds that may have left a root to be ended.
    unfinished: HashSet<BuildKey>,
    outcome: Outcome,
}

impl Builder<'_> {
    /// Puts the targets into the store, with their checks passed.
    pub fn realise(&self, targets: &[DerivationHash]) -> Outcome {
        let mut schedule = Schedule {
            builder: self,
            nodes: HashMap::new(),
            to_advance: Vec::new(),
            ready: VecDeque::new(),
            // A root that is missed here only lasts until it is stale.
            unfinished: self.store.unfinished_builds().unwrap_or_default(),
            outcome: Outcome::default(),
        };
        self.cancelled.store(false, Ordering::Relaxed);
        match self.graph.admit(targets) {
            Ok(()) => schedule.run(targets),
            Err(error) => schedule.outcome.errors.push(error.into()),
        }
        if self.settings.stop.load(Ordering::Relaxed) {
            schedule.outcome.errors.push(Error::Cancelled);
        }
        schedule.outcome
    }

    /// True if there was anything to do.
    fn perform(&self, job: &Job<'_>, work: &Work, idle: &dyn Fn()) -> Result<bool> {
        match work {
            Work::Ask(question) => self.answer(job, question),
            Work::Check(output, checks) => self.check(job, output, checks),
            Work::Make => {
                let made = self.make(job, idle)?;
                // Here if it can be, so that the scheduler does not wait for the disk.
                if job
                    .derivation
                    .as_build()
                    .is_some_and(|it| it.checks.is_empty())
                    && let Some(output) = job.recorded_output(self.store)?
                {
                    self.record_realisation(job, &output)?;
                }
                Ok(made)
            }
        }
    }

    fn record_realisation(&self, job: &Job<'_>, output: &ObjectId) -> rstore_core::Result<()> {
        let is_new = !matches!(job.derivation.kind, Kind::Source(_))
            && (self.store).record_realisation(output, &job.realisation(output))?;
        if is_new && job.derivation.as_build().is_some() {
            self.remember(job, output)?;
        }
        Ok(())
    }

    /// Records what the caches say. True if an object came.
    fn answer(&self, job: &Job<'_>, question: &Question) -> Result<bool> {
        match question {
            Question::Output => {
                if let Some(output) = self.cached_output(job.key)? {
                    self.store.adopt_build(job.key, &output)?;
                }
            }
            Question::Checks(output) => {
                let keys: Vec<CheckKey> = job.check_keys(output).into_values().collect();
                if self.cached_checks(&keys)? {
                    keys.iter()
                        .try_for_each(|key| self.store.record_check(*key, output))?;
                }
            }
            Question::Object(output) => return Ok(self.pull(output, &BTreeSet::new())?.is_some()),
        }
        Ok(false)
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
}

impl<'a> Schedule<'a> {
    fn run(&mut self, targets: &[DerivationHash]) {
        let builder = self.builder;
        for target in targets {
            self.want(*target, Need::Object);
        }
        let (sender, finished) = mpsc::channel();
        std::thread::scope(|scope| {
            let (mut running, mut threads) = (0, 0);
            loop {
                while !self.to_advance.is_empty() {
                    self.advance_all(threads == 0);
                }
                while running < builder.jobs
                    && threads < builder.jobs.saturating_mul(THREADS_PER_JOB)
                    && !builder.is_stopping()
                    && let Some((job, work)) = self.ready.pop_front()
                {
                    (running, threads) = (running + 1, threads + 1);
                    let sender = sender.clone();
                    scope.spawn(move || {
                        let once = Once::new();
                        let idle = || once.call_once(|| drop(sender.send(Report::Idle)));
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
                let report = finished.recv().expect("this thread holds a sender");
                let Report::Finished(job, work, result) = report else {
                    running -= 1;
                    continue;
                };
                threads -= 1;
                match result.unwrap_or_else(|panic| resume_unwind(panic)) {
                    Ok(did_work) => self.finish(&job, &work, did_work),
                    Err(error) => self.fail(error),
                }
            }
        });
    }

    /// Uses the shared pool only when `idle`, since work may fill it with slow downloads.
    fn advance_all(&mut self, idle: bool) {
        let mut wave: Vec<DerivationHash> = std::mem::take(&mut self.to_advance);
        if idle && wave.len() >= WIDE {
            let (ready, waiting): (Vec<_>, _) = wave.iter().partition(|it| self.has_inputs(**it));
            let look_up = |drv: &DerivationHash| Some((*drv, self.settled(*drv)?));
            let settled: Vec<_> = ready.par_iter().filter_map(look_up).collect();
            for (drv, output) in settled {
                self.reach(drv, Need::Name, output);
            }
            // Those that lack an input start to wait first, and so come back in one wave.
            wave = [waiting, ready].concat();
        }
        for drv in wave {
            if let Err(error) = self.advance(drv) {
                self.node(drv).blockers += 1;
                self.fail(error);
            }
        }
    }

    fn has_inputs(&self, drv: DerivationHash) -> bool {
        let inputs = self.builder.graph[drv].inputs();
        inputs
            .iter()
            .all(|it| self.outcome.outputs.contains_key(it))
    }

    /// The output, if only its name is wanted and the records leave `advance` nothing to do.
    fn settled(&self, drv: DerivationHash) -> Option<ObjectId> {
        let (store, derivation) = (self.builder.store, &self.builder.graph[drv]);
        let (node, outputs) = (&self.nodes[&drv], &self.outcome.outputs);
        if (node.wanted, node.reached, node.blockers) != (Need::Name, Need::Nothing, 0)
            || matches!(derivation.kind, Kind::Source(_))
        {
            return None;
        }
        let job = Job::new(drv, derivation, |input| outputs.get(&input).cloned());
        let output = store.built(job.key).ok()??;
        let made = job.realisation(&output);
        let is_settled = !self.unfinished.contains(&job.key)
            && made.checks.values().all(|key| store.has_passed(*key))
            && store.has_realisation(&output, &made);
        is_settled.then_some(output)
    }

    fn advance(&mut self, drv: DerivationHash) -> Result<()> {
        let (store, derivation) = (self.builder.store, &self.builder.graph[drv]);
        let Node {
            wanted,
            reached,
            blockers,
            ..
        } = *self.node(drv);
        if blockers > 0 || reached >= wanted {
            return Ok(());
        }
        let (inputs, build_inputs) = (derivation.inputs(), derivation.build_inputs());
        // What only the checks use is made alongside, and does not hold the build up.
        for input in &inputs {
            self.want(*input, Need::Name);
        }
        if self.waits(drv, &build_inputs, Need::Name) {
            return Ok(());
        }
        let job = Job::new(drv, derivation, |input| {
            self.outcome.outputs.get(&input).cloned()
        });
        let Some(output) = job.recorded_output(store)? else {
            if let Some(job) = self.ask(job, Question::Output) {
                self.make(job, &build_inputs);
            }
            return Ok(());
        };
        if self.waits(drv, &inputs, Need::Name) {
            return Ok(());
        }
        let pending = job.pending_checks(store, &output);
        let job = match pending.is_empty() {
            true => Some(job),
            false => self.ask(job, Question::Checks(output.clone())),
        };
        let Some(job) = job else { return Ok(()) };
        if (wanted == Need::Object || !pending.is_empty()) && !store.hold(&output)? {
            if let Some(job) = self.ask(job, Question::Object(output)) {
                self.make(job, &build_inputs);
            }
        } else if let Some(build) = derivation.as_build().filter(|_| !pending.is_empty()) {
            let needed = pending
                .keys()
                .flat_map(|check| build.check_inputs(check))
                .collect();
            if !self.waits(drv, &needed, Need::Object) {
                self.node(drv).blockers += 1;
                self.ready.push_back((job, Work::Check(output, pending)));
            }
        } else {
            self.conclude(&job, &output)?;
            self.reach(drv, wanted, output);
        }
        Ok(())
    }

    fn conclude(&mut self, job: &Job<'_>, output: &ObjectId) -> Result<()> {
        let mut recorded = self.builder.record_realisation(job, output);
        if self.unfinished.remove(&job.key) {
            recorded = recorded.and_then(|()| self.builder.store.end_build(job.key));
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

    /// Puts a question to the caches, or gives the job back if there is nothing to ask.
    fn ask(&mut self, job: Job<'a>, question: Question) -> Option<Job<'a>> {
        let is_local = matches!(job.derivation.kind, Kind::Source(_))
            || self.builder.settings.caches.is_empty();
        let node = self.node(job.drv);
        if is_local || node.asked.contains(&discriminant(&question)) {
            return Some(job);
        }
        node.asked.push(discriminant(&question));
        node.blockers += 1;
        self.ready.push_back((job, Work::Ask(question)));
        None
    }

    fn make(&mut self, job: Job<'a>, build_inputs: &BTreeSet<DerivationHash>) {
        if !self.waits(job.drv, build_inputs, Need::Object) {
            // A collected object may come out differently this time, so its name is in doubt.
            self.outcome.outputs.remove(&job.drv);
            self.unfinished.insert(job.key);
            let node = self.node(job.drv);
            node.reached = Need::Nothing;
            node.blockers += 1;
            self.ready.push_back((job, Work::Make));
        }
    }

    fn node(&mut self, drv: DerivationHash) -> &mut Node {
        self.nodes.entry(drv).or_default()
    }

    fn want(&mut self, drv: DerivationHash, need: Need) {
        let node = self.node(drv);
        if node.wanted < need {
            node.wanted = need;
            self.to_advance.push(drv);
        }
    }

    /// Asks for inputs, and says whether `drv` must wait for any of them.
    fn waits(
        &mut self,
        drv: DerivationHash,
        inputs: &BTreeSet<DerivationHash>,
        need: Need,
    ) -> bool {
        for input in inputs {
            self.want(*input, need);
            if self.node(*input).reached < need {
                self.node(*input).waiters.push((drv, need));
                self.node(drv).blockers += 1;
            }
        }
        self.node(drv).blockers > 0
    }

    fn reach(&mut self, drv: DerivationHash, reached: Need, output: ObjectId) {
        self.outcome.outputs.insert(drv, output);
        let node = self.node(drv);
        node.reached = reached;
        let served: Vec<_> = node
            .waiters
            .extract_if(.., |(_, need)| *need <= reached)
            .collect();
        for (waiter, _) in served {
            self.unblock(waiter);
        }
    }

    fn unblock(&mut self, drv: DerivationHash) {
        let node = self.node(drv);
        node.blockers -= 1;
        if node.blockers == 0 {
            self.to_advance.push(drv);
        }
    }

    fn finish(&mut self, job: &Job<'_>, work: &Work, did_work: bool) {
        if did_work && job.derivation.as_build().is_some() {
            let list = match work {
                Work::Ask(_) => &mut self.outcome.fetched,
                Work::Make => &mut self.outcome.built,
                Work::Check(..) => &mut self.outcome.checked,
            };
            list.push(job.derivation.name.clone());
        }
        self.unblock(job.drv);
    }

    fn fail(&mut self, error: Error) {
        if !self.builder.settings.keep_going {
            // Stopping the other builds loses little, since each goes on where it was.
            self.builder.cancelled.store(true, Ordering::Relaxed);
        }
        if !matches!(error, Error::Cancelled) {
            self.outcome.errors.push(error);
        }
    }
}
