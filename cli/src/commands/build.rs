use std::path::PathBuf;
use std::sync::Arc;

use rstore_builder::{Action, Task};
use rstore_core::{ObjectId, StoreName};
use serde_json::{Value, json};

use crate::args::building::{BuildFlags, Building};
use crate::args::slurm::SbatchFlag;
use crate::args::target::{TargetKind, Targets};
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

fn link_name(position: usize) -> PathBuf {
    match position {
        0 => PathBuf::from("result"),
        _ => PathBuf::from(format!("result-{}", position + 1)),
    }
}

/// False if there was nothing to submit.
fn detach(building: &Building<'_>, args: &Args) -> Result<bool> {
    let targets = building
        .targets
        .list
        .iter()
        .enumerate()
        .filter(|_| !args.no_link);
    let links: Vec<_> = targets
        .filter_map(|(at, target)| Some((link_name(at), target.drv()?)))
        .collect();
    let (Some(submission), outcome) = building.submit(&args.sbatch, &links, &Arc::default())?
    else {
        return Ok(false);
    };
    for (link, drv) in &links {
        if let Some(id) = outcome.outputs.get(drv) {
            building.store.link(link, id)?;
        }
    }
    say(format!(
        "follow them with: {}",
        building.context.command_line(&["status", "--wait"])
    ));
    let ids: Vec<&String> = submission.jobs.iter().map(|job| &job.id).collect();
    match building.context.json {
        true => print_json(&json!({"jobs": ids}))?,
        false => ids.iter().try_for_each(print)?,
    }
    Ok(true)
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let targets = Targets::resolve(context, &store, &args.targets)?;
    let building = Building {
        context,
        flags: &args.flags,
        store: &store,
        targets: &targets,
    };
    if args.dry_run {
        return dry_run(&building);
    }
    if !args.slurm && !args.sbatch.sbatch.is_empty() {
        return Err(CommandError::wrong_request("--sbatch is for jobs").hint("add --slurm"));
    }
    if args.detach && detach(&building, &args)? {
        return Ok(());
    }
    let (objects, outcome) = match args.slurm && !args.detach {
        true => building.realise_as_jobs(&args.sbatch)?,
        false => building.realise()?,
    };
    if args.check {
        for drv in targets.derivations() {
            building.with_builder(|builder| builder.reproduce(drv))?;
            say(format!("{} is reproducible", targets.graph[drv].name));
        }
    }
    for (target, id) in targets.list.iter().zip(&objects) {
        // Only advice to `gc`, which a reader of the store cannot give.
        let _ = target.drv().map(|drv| store.note_wanted(id, drv));
    }
    for (number, id) in objects.iter().enumerate().filter(|_| !args.no_link) {
        store.link(&link_name(number), id).map_err(|error| {
            CommandError::failed(error).hint(format!(
                "{} is built; pass --no-link to do without the link",
                store.path(id).display()
            ))
        })?;
    }
    if context.json {
        let objects: Vec<Option<ObjectId>> = objects.into_iter().map(Some).collect();
        return print_json(&document(
            &building,
            &objects,
            [outcome.built, outcome.fetched, outcome.checked],
        ));
    }
    objects
        .iter()
        .try_for_each(|id| print(store.path(id).display()))
}

fn dry_run(building: &Building<'_>) -> Result {
    let Building { targets, .. } = building;
    let (plan, tasks) = building.with_settings(&building.first_settings()?, |builder| {
        let plan = builder.plan(&targets.derivations())?;
        let tasks = builder.tasks(&plan);
        Ok((plan, tasks))
    })?;
    if !building.context.json {
        return forecast::print(&targets.graph, &tasks);
    }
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
    let objects = targets.list.iter().map(|target| match &target.kind {
        TargetKind::Package { drv, .. } => plan.steps[drv].output.clone(),
        TargetKind::Object(id) => Some(id.clone()),
    });
    let mut document = document(building, &objects.collect::<Vec<_>>(), work);
    document["estimated_seconds"] = json!(forecast::total(&tasks).as_secs_f64());
    print_json(&document)
}

fn document(
    building: &Building<'_>,
    objects: &[Option<ObjectId>],
    [built, fetched, checked]: [Vec<StoreName>; 3],
) -> Value {
    let outputs = building
        .targets
        .list
        .iter()
        .zip(objects)
        .map(|(target, id)| {
            let derivation = target.drv().map(|drv| &building.targets.graph[drv]);
            let build = derivation.and_then(|derivation| derivation.as_build());
            json!({
                "name": derivation.map(|d| &d.name).or(id.as_ref().map(|id| &id.name)),
                "drv": target.drv(),
                "path": id.as_ref().map(|id| building.store.path(id)),
                "gfx": build.map(|build| &build.gfx),
                "variant": build.map(|build| &build.variant),
            })
        });
    json!({"outputs": outputs.collect::<Vec<Value>>(), "built": built, "fetched": fetched, "checked": checked})
}
