use rstore_builder::request::{Built, Ended, Extras};
use rstore_builder::slurm::Submission;
use rstore_builder::{Action, Plan, Targets, Task, Total};
use rstore_core::{ObjectId, Store, StoreName};
use serde_json::{Value, json};

use crate::args::building::BuildFlags;
use crate::args::slurm::SbatchFlag;
use crate::args::target;
use crate::error::{CommandError, Result};
use crate::output::forecast;
use crate::output::{print, print_json, say};
use crate::settings::context::Context;

/// Build targets into the store, and print their paths
#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,
    /// Say what would be done, and do none of it
    #[arg(long)]
    dry_run: bool,
    /// Build the targets a second time, and fail if the bytes differ
    #[arg(long, conflicts_with = "dry_run")]
    check: bool,
    /// Leave no `result` link
    #[arg(long)]
    no_link: bool,
    /// Download here, and build in Slurm jobs. The nodes must share the store
    #[arg(long, conflicts_with_all = ["dry_run", "check"])]
    slurm: bool,
    /// Submit the jobs and do not wait; `rstore status` follows them
    #[arg(long, requires = "slurm")]
    detach: bool,
    #[command(flatten)]
    sbatch: SbatchFlag,
    #[command(flatten)]
    flags: BuildFlags,
}

pub fn run(context: &Context, args: Args) -> Result {
    let (store, flags) = (&context.store()?, &args.flags);
    let targets = &target::resolve(context, store, &args.targets)?;
    if args.dry_run {
        let (plan, tasks) = flags.run(context, store, targets, |it| it.forecast())?;
        return match context.json {
            true => print_json(&forecast_document(store, targets, &plan, &tasks)),
            false => forecast::print(&targets.graph, &tasks),
        };
    }
    if !args.slurm && !args.sbatch.sbatch.is_empty() {
        return Err(CommandError::wrong_request("--sbatch is for jobs").hint("add --slurm"));
    }
    let jobs = args
        .slurm
        .then(|| flags.jobs(context, &args.sbatch))
        .transpose()?;
    let extras = Extras {
        reproduce: args.check,
        link: !args.no_link,
        detach: args.detach,
    };
    let ended = flags.run_with(context, store, targets, args.slurm, |it| {
        it.build(jobs.as_ref(), extras)
    })?;
    let Built { objects, outcome } = match ended {
        Ended::Built(built) => built,
        Ended::Submitted(submission) => return print_jobs(context, &submission),
    };
    if context.json {
        let work = [outcome.built, outcome.fetched, outcome.checked];
        return print_json(&document(
            store,
            targets,
            objects.into_iter().map(Some),
            work,
        ));
    }
    objects
        .iter()
        .try_for_each(|id| print(store.path(id).display()))
}

fn print_jobs(context: &Context, submission: &Submission) -> Result {
    say(format!(
        "follow them with: {}",
        context.command_line(&["status", "--wait"])
    ));
    let ids: Vec<&String> = submission.jobs.iter().map(|job| &job.id).collect();
    match context.json {
        true => print_json(&json!({"jobs": ids})),
        false => ids.iter().try_for_each(print),
    }
}

fn forecast_document(store: &Store, targets: &Targets, plan: &Plan, tasks: &[Task]) -> Value {
    let names = |is_meant: &dyn Fn(&Task) -> bool| -> Vec<StoreName> {
        let meant = tasks.iter().filter(|task| is_meant(task));
        meant
            .map(|task| targets.graph[task.drv].name.clone())
            .collect()
    };
    let work = [
        names(&|task| task.action == Action::Build),
        names(&|task| plan.steps[&task.drv].is_fetched),
        names(&|task| plan.steps[&task.drv].runs_checks),
    ];
    let objects = targets.list.iter().map(|target| target.planned(plan));
    let mut document = document(store, targets, objects, work);
    forecast::add_total(&mut document, &Total::of(tasks));
    document
}

fn document(
    store: &Store,
    targets: &Targets,
    objects: impl Iterator<Item = Option<ObjectId>>,
    [built, fetched, checked]: [Vec<StoreName>; 3],
) -> Value {
    let outputs = targets.list.iter().zip(objects).map(|(target, id)| {
        let derivation = target.drv().map(|drv| &targets.graph[drv]);
        let build = derivation.and_then(|derivation| derivation.as_build());
        json!({
            "name": derivation.map(|d| &d.name).or(id.as_ref().map(|id| &id.name)),
            "drv": target.drv(),
            "path": id.as_ref().map(|id| store.path(id)),
            "gfx": build.map(|build| &build.gfx),
            "variant": build.map(|build| &build.variant),
        })
    });
    json!({"outputs": outputs.collect::<Vec<Value>>(), "built": built, "fetched": fetched, "checked": checked})
}
