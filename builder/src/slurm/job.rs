//! One job of a submission, on the node that runs it.

use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rstore_core::{Advice, DerivationHash, Store, StoreName};
use rstore_derivations::{Graph, Options, Origin, evaluate};

use super::journal::Ending;
use super::queue::requeue;
use super::submission::Submission;
use crate::error::{Error, Result};
use crate::event::Listener;
use crate::{Builder, Earlier, Event, Outcome, Settings};

/// A phase that starts from nothing each time would otherwise be queued for ever.
const MOST_RESTARTS: usize = 20;

pub struct Job {
    pub submission: StoreName,
    pub position: usize,
    /// Each is made by the job that builds what it leads to.
    pub links: Vec<(PathBuf, DerivationHash)>,
    /// Set when Slurm warns of the time limit.
    pub is_warned: Arc<AtomicBool>,
}

fn from_slurm<T: std::str::FromStr>(name: &str) -> Option<T> {
    std::env::var(name).ok()?.parse().ok()
}

fn restarts() -> usize {
    from_slurm("SLURM_RESTART_COUNT").unwrap_or(0)
}

impl Job {
    /// Its events and its ending go to its journal.
    pub fn run(&self, store: &Store, mut settings: Settings) -> Result<()> {
        settings.cores = from_slurm("SLURM_CPUS_PER_TASK").or(settings.cores);
        settings.caches.clear();
        if restarts() > 0 && settings.earlier == Earlier::Discard {
            settings.earlier = Earlier::Continue;
        }
        let submission = Submission::open(store, &self.submission)?;
        let job = submission.jobs.get(self.position);
        let job = job.ok_or_else(|| Error::wrong_request("there is no such job", ""))?;
        let journal = submission.journal(store, job);
        let listener = |event: Event<'_>| journal.record(event);
        let result = std::thread::scope(|scope| {
            let work = scope.spawn(|| self.realise(store, &submission, &settings, &listener));
            // Not left to the build, which may be sealing an output for longer than the warning gives.
            while !work.is_finished() {
                if self.is_warned.swap(false, Ordering::Relaxed) && restarts() < MOST_RESTARTS {
                    let note = format!(
                        "job {} is near its time limit, and goes on in a new run",
                        job.id
                    );
                    listener(Event::Note(&note));
                    let _ =
                        requeue(&job.id).inspect_err(|it| listener(Event::Note(&it.to_string())));
                }
                std::thread::sleep(Duration::from_millis(100));
            }
            work.join().unwrap_or_else(|panic| resume_unwind(panic))
        });
        let done = result
            .map(|Outcome { built, checked, .. }| journal.end(Ending::Done { built, checked }));
        done.inspect_err(|error| {
            // Slurm signals all of a job's processes, so a compiler may die of it a moment sooner.
            std::thread::sleep(Duration::from_secs(1));
            if !settings.stop.load(Ordering::Relaxed) {
                let again = format!(
                    "to go on from a phase that you have mended, add --resume: {}",
                    submission.command
                );
                let (message, hints) = (
                    error.to_string(),
                    error.hint().into_iter().chain([again]).collect(),
                );
                journal.end(Ending::Failed { message, hints });
            }
        })
    }

    fn realise(
        &self,
        store: &Store,
        submission: &Submission,
        settings: &Settings,
        listener: Listener<'_>,
    ) -> Result<Outcome> {
        let mut graph = Graph::default();
        for recipes in &submission.recipes {
            graph
                .absorb(evaluate(&Origin::Folder(store.path(recipes)), &Options::default())?.graph);
        }
        let own = &submission.jobs[self.position].derivations;
        if !own.iter().all(|drv| graph.contains(*drv)) {
            return Err(Error::failed(
                "the node's rstore reads the recipes differently",
                "give the nodes the same rstore, with `rstore` under [slurm] in config.toml, and the same externals",
            ));
        }
        let builds = own.iter().filter_map(|drv| graph[*drv].as_build());
        let phases = Vec::from_iter(builds.flat_map(|build| &build.phases));
        if restarts() > phases.len() + 1 && !phases.iter().any(|phase| phase.resumable) {
            let problem = "a phase does not fit in the job's time, and starts again in every run";
            return Err(Error::failed(
                problem,
                "ask for more, with --sbatch --time=MINUTES",
            ));
        }
        let mut outcome = Builder::new(store, &graph, settings, listener).realise(own);
        if let Some(error) = outcome.errors.drain(..).next() {
            return Err(error);
        }
        submission.keep(
            store,
            own.iter().map(|drv| outcome.outputs[drv].clone()).collect(),
        )?;
        for (link, drv) in self.links.iter().filter(|(_, drv)| own.contains(drv)) {
            // The folder may be on a disk that this node lacks.
            if let Err(error) = store.roots().link(link, &outcome.outputs[drv]) {
                listener(Event::Note(&error.to_string()));
            }
        }
        Ok(outcome)
    }
}
