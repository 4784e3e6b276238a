use std::path::PathBuf;

use rstore_builder::Earlier;
use rstore_builder::Total;
use rstore_builder::site::{Apply, Change, Order, SiteFile};
use serde_json::json;

use crate::args::building::BuildFlags;
use crate::args::slurm::SbatchFlag;
use crate::args::target::say_notes;
use crate::args::testing::stopper;
use crate::error::{CommandError, Result};
use crate::notes::announce;
use crate::notes::note;
use crate::output::forecast;
use crate::output::{command_typed, print, print_json, say};
use crate::settings::context::{Context, variable};

/// The status of `--check` when there is something to do. 1 and 2 mean that it could not tell.
const DRIFTED: u8 = 3;

/// Make the site what site.toml declares: build and test everything, and then publish it
#[derive(clap::Args)]
pub struct Args {
    /// The folder of site.toml
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Say what would be built and changed, and do none of it
    #[arg(long)]
    dry_run: bool,
    /// As --dry-run, but silent if there is nothing to do, and with the status 3 if there is
    #[arg(long)]
    check: bool,
    /// Build and test in Slurm jobs. The nodes must share the store
    #[arg(long)]
    slurm: bool,
    #[command(flatten)]
    sbatch: SbatchFlag,
    #[command(flatten)]
    flags: BuildFlags,
}

pub fn run(context: &Context, args: Args) -> Result {
    let (site, settings) = (SiteFile::read(&args.dir)?, args.flags.settings(context)?);
    refuse_options(context, &args, settings.earlier)?;
    let dry_run = args.dry_run || args.check;
    let store = match dry_run {
        true => context.existing_store()?,
        false => context.store()?,
    };
    let apply = Apply {
        site: &site,
        store: &store,
        dry_run,
        settings: &settings,
        tests: Vec::from_iter(context.config.tests.iter().map(|it| context.root.join(it))),
        stopper,
        slurm: args.sbatch.site(context)?,
        tests_in_jobs: args.slurm,
        policy: &|| context.policy(),
        command: command_typed(),
        notes: if args.check { drop } else { note },
        announce,
    };
    let jobs = args
        .slurm
        .then(|| args.flags.jobs(context, &args.sbatch))
        .transpose()?;
    let changes = apply.run(|order: Order| {
        say_notes(&order.recipes);
        let built = args
            .flags
            .run_with(context, &store, &order.into(), args.slurm, |it| {
                it.realise(jobs.as_ref())
            });
        built
            .map(|it| it.objects)
            .map_err(|error| error.hint("nothing was published"))
    })?;
    show(context, &args, &changes)?;
    match args.check && !changes.is_empty() {
        true => Err(CommandError::silent(DRIFTED)),
        false => Ok(()),
    }
}

/// The file alone says what the site is.
fn refuse_options(context: &Context, args: &Args, earlier: Earlier) -> Result {
    let wrong = |problem: &str, hint: &str| Err(CommandError::wrong_request(problem).hint(hint));
    if context.was_given_options() {
        return wrong(
            "apply takes no --gfx or --set",
            "write `gfx` and `set` in site.toml",
        );
    }
    if earlier == Earlier::Discard {
        return wrong(
            "apply takes no --fresh",
            "run `rstore build TARGET --fresh`, and then apply",
        );
    }
    if !args.slurm && !args.sbatch.sbatch.is_empty() {
        return wrong("--sbatch is for jobs", "add --slurm");
    }
    if variable("RSTORE_GFX").is_some() && !args.check {
        note("apply ignores RSTORE_GFX".to_owned());
    }
    Ok(())
}

fn show(context: &Context, args: &Args, changes: &[Change]) -> Result {
    let total = Total::of(changes.iter().filter_map(|change| match change {
        Change::Work { task, .. } => Some(task),
        _ => None,
    }));
    if context.json {
        let mut document = json!({"changes": changes});
        forecast::add_total(&mut document, &total);
        document["estimated_seconds"] = json!(total.time.as_secs());
        return print_json(&document);
    }
    let is_forecast = args.dry_run || args.check;
    // A real run has shown its work as it went.
    let is_shown = |change: &&Change| is_forecast || !matches!(change, Change::Work { .. });
    changes.iter().filter(is_shown).try_for_each(print)?;
    if changes.is_empty() && !args.check {
        say("nothing to do");
    }
    if is_forecast {
        forecast::say_total(&total, |it| say(it));
    }
    Ok(())
}
