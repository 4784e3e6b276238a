use rstore_builder::{Action, Addition, Event, LockChange, Locker, Rebuilds};
use rstore_core::StoreName;
use rstore_derivations::{Origin, Recipes};
use serde_json::{Value, json};

use crate::args::building::BuildFlags;
use crate::args::target::say_notes;
use crate::error::Result;
use crate::output::progress::Display;
use crate::output::{joined, print, print_json, say};
use crate::settings::context::Context;

/// Pin what a folder's recipes leave open: collections, hashes of downloads, and packages
#[derive(clap::Args)]
pub struct Args {
    /// The folder of an rstore.star
    #[arg(default_value = ".")]
    dir: String,
    /// Take this rstore's recipes and the newest collections, branches and packages, after saying
    /// what that rebuilds
    #[arg(long)]
    update: bool,
    /// Update only this collection, URL or lock file
    #[arg(long, value_name = "NAME", requires = "update")]
    only: Vec<String>,
    /// Say what would change, and write nothing in the folder
    #[arg(long)]
    dry_run: bool,
    /// Pin an archive or a Git repository as the collection @NAME//
    #[arg(long, value_name = "NAME=URL")]
    add: Option<String>,
    /// With --add, the repository's commit, tag or branch
    #[arg(long, requires = "add")]
    rev: Option<String>,
    /// With --add, the part of it that is the collection
    #[arg(long, value_name = "PATH", requires = "add")]
    folder: Option<String>,
    /// Drop a collection
    #[arg(long, value_name = "NAME")]
    remove: Option<StoreName>,
}

pub fn run(context: &Context, args: Args) -> Result {
    let add = args
        .add
        .map(|typed| Addition::parse(&typed, args.rev.as_deref(), args.folder));
    let change = LockChange {
        add: add.transpose()?,
        remove: args.remove,
        update: args.update,
        only: args.only,
    };
    let (store, options) = (context.store()?, context.options()?);
    let (settings, display) = (context.settings(), Display::default());
    let listener = |event: Event<'_>| display.show(event);
    let locker = Locker::new(&store, &change, &settings.mirrors, &listener);
    let draft = locker.draft(&Origin::folder(&args.dir), &options, args.dry_run)?;
    say_notes(&draft.recipes);
    let mut document = json!({});
    if draft.moves {
        let rebuilds = draft.rebuilds(&store, &BuildFlags::default().settings(context)?)?;
        document = forecast(context, &rebuilds, &draft.recipes)?;
    }
    let written = Vec::from_iter(
        draft
            .finish()?
            .iter()
            .map(|path| path.display().to_string()),
    );
    if context.json {
        document[if args.dry_run { "unwritten" } else { "written" }] = json!(written);
        return print_json(&document);
    }
    if written.is_empty() {
        say("every lock is up to date");
    } else if args.dry_run {
        say("without --dry-run, these are written:");
    }
    written.iter().try_for_each(print)
}

/// Says what the new locks will have built, and returns that for `--json`.
fn forecast(context: &Context, rebuilds: &Rebuilds, after: &Recipes) -> Result<Value> {
    let Rebuilds {
        wanted: names,
        tasks,
        ..
    } = rebuilds;
    if !context.json {
        if !names.is_empty() {
            say(format!("this changes {}", joined(names, ", ")));
            crate::output::forecast::print(&after.graph, tasks)?;
        }
        if !rebuilds.unused.is_empty() {
            let unused = joined(&rebuilds.unused, ", ");
            say(format!(
                "it changes these, which this store has not built: {unused}"
            ));
        } else if names.is_empty() {
            say("no package changes");
        }
    }
    let builds = tasks.iter().filter(|task| task.action == Action::Build);
    let mut document = json!({
    "changed": names,
    "unused": rebuilds.unused,
    "built": Vec::from_iter(builds.map(|task| &after.graph[task.drv].name)),
    });
    crate::output::forecast::add_total(&mut document, &rstore_builder::Total::of(tasks));
    Ok(document)
}
