use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rstore_builder::slurm::{self, Ending, Journal, Submission};
use rstore_builder::{Builder, Earlier, Event, Outcome};
use rstore_core::{DerivationHash, IoContext, Store, StoreName};
use rstore_derivations::{Graph, Options, Origin, evaluate};
use signal_hook::consts::SIGUSR1;
use signal_hook::iterator::Signals;

use crate::building::{BuildFlags, stop_on_signals};
use crate::context::Context;
use crate::error::{CommandError, Result};
use crate::output::say;

/// A phase that starts from nothing each time would otherwise be queued for ever.
const MOST_RESTARTS: u32 = 20;

/// Do one job of `build --slurm`
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    submission: StoreName,
    position: usize,
    #[arg(long)]
    link: Vec<PathBuf>,
    /// What each link leads to
    #[arg(long)]
    linked: Vec<DerivationHash>,
    /// Build this again, in place of what is recorded
    #[arg(long)]
    replace: Vec<DerivationHash>,
    #[command(flatten)]
    flags: BuildFlags,
}

fn from_slurm<T: std::str::FromStr>(name: &str) -> Option<T> {
    std::env::var(name).ok()?.parse().ok()
}

fn restarts() -> u32 {
    from_slurm("SLURM_RESTART_COUNT").unwrap_or(0)
}

pub fn run(context: &Context, args: Args) -> Result {
    let mut settings = args.flags.settings(context)?;
    let mut warnings = Signals::new([SIGUSR1]).doing("catch", "SIGUSR1")?;
    stop_on_signals(&settings.stop);
    settings.cores = from_slurm("SLURM_CPUS_PER_TASK").or(settings.cores);
    settings.caches.clear();
    settings.replace.extend(&args.replace);
    if restarts() > 0 && settings.earlier == Earlier::Discard {
        settings.earlier = Earlier::Continue;
    }

    let store = context.store()?;
    let submission = Submission::open(&store, &args.submission)?;
    let job = submission.jobs.get(args.position);
    let job = job.ok_or_else(|| CommandError::wrong_request("there is no such job"))?;
    let journal = submission.journal(&store, job);
    let handle = warnings.handle();
    let result = std::thread::scope(|scope| {
        // Not left to the build, which may be sealing an output for longer than the warning gives.
        scope.spawn(|| {
            if warnings.forever().next().is_some() && restarts() < MOST_RESTARTS {
                let note = format!(
                    "job {} is near its time limit, and goes on in a new run",
                    job.id
                );
                journal.record(Event::Note(&note));
                if let Err(error) = slurm::requeue(&job.id) {
                    journal.record(Event::Note(&error.to_string()));
                }
            }
        });
        let work = AssertUnwindSafe(|| realise(&store, &submission, &args, &settings, &journal));
        let result = catch_unwind(work);
        // Even after a panic, or the scope would wait for that thread until the time limit.
        handle.close();
        result.unwrap_or_else(|panic| resume_unwind(panic))
    });
    if result.is_err() {
        // Slurm signals all of a job's processes, so a compiler may die of it a moment sooner.
        std::thread::sleep(Duration::from_secs(1));
    }
    match result {
        Ok(Outcome { built, checked, .. }) => {
            journal.end(Ending::Done { built, checked });
            Ok(())
        }
        Err(error) if settings.stop.load(Ordering::Relaxed) => Err(error),
        Err(error) => {
            let again = format!(
                "to go on from a phase that you have mended, add --resume: {}",
                submission.command
            );
            let error = error.hint(again);
            journal.end(error.ending());
            Err(error)
        }
    }
}

fn realise(
    store: &Store,
    submission: &Submission,
    args: &Args,
    settings: &rstore_builder::Settings,
    journal: &Journal<'_>,
) -> Result<Outcome> {
    let mut graph = Graph::default();
    for recipes in &submission.recipes {
        graph.absorb(evaluate(&Origin::Folder(store.path(recipes)), &Options::default())?.graph);
    }
    let own = &submission.jobs[args.position].derivations;
    if !own.iter().all(|drv| graph.contains(*drv)) {
        return Err(
            CommandError::failed("the node's rstore reads the recipes differently")
                .hint("give the nodes the same rstore, with `rstore` under [slurm] in config.toml, and the same externals"),
        );
    }
    let builds = own.iter().filter_map(|drv| graph[*drv].as_build());
    let phases = Vec::from_iter(builds.flat_map(|build| &build.phases));
    if restarts() as usize > phases.len() + 1 && !phases.iter().any(|phase| phase.resumable) {
        let problem = "a phase does not fit in the job's time, and starts again in every run";
        return Err(
            CommandError::failed(problem).hint("ask for more, with --sbatch --time=MINUTES")
        );
    }
    let listener = |event: Event<'_>| journal.record(event);
    let mut outcome = Builder::new(store, &graph, settings, &listener).realise(own);
    if let Some(error) = outcome.errors.drain(..).next() {
        return Err(error.into());
    }
    let made = own.iter().map(|drv| outcome.outputs[drv].clone());
    submission.keep(store, made.collect())?;
    for (link, drv) in args
        .link
        .iter()
        .zip(&args.linked)
        .filter(|(_, drv)| own.contains(drv))
    {
        // The folder may be on a disk that this node lacks.
        if let Err(error) = store.link(link, &outcome.outputs[drv]) {
            say(format!("note: {error}"));
        }
    }
    Ok(outcome)
}
