use std::path::{Path, PathBuf};

use rstore_builder::{Action, Addition, Builder, Event, LockChange, Locker, Rebuilds};
use rstore_core::{IoContext, Store, StoreName};
use rstore_derivations::{Project, Recipes, Revision, Upstream};
use serde_json::{Value, json};

use crate::args::building::BuildFlags;
use crate::args::target::{folder, say_notes};
use crate::error::{CommandError, Result};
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

fn addition(typed: &str, args: &Args) -> Result<Addition> {
    let wrong = |problem: &str, hint| CommandError::wrong_request(problem).hint(hint);
    let example = "write NAME=URL, as in --add site=https://example.org/recipes.tar.gz";
    let (name, url) = (typed.split_once('='))
        .filter(|(name, url)| !name.contains(':') && !url.is_empty())
        .ok_or_else(|| wrong("--add needs a name and a URL", example))?;
    if args.rev.is_none() && (url.ends_with(".git") || Path::new(url).is_dir()) {
        let hint = "for a Git repository, add --rev with a commit, a tag or a branch";
        return Err(wrong(&format!("{url} is not an archive"), hint));
    }
    let url = match url.contains(':') {
        true => url.to_owned(),
        false => (std::path::absolute(url).doing("find", url)?.display()).to_string(),
    };
    let git = args.rev.as_ref().map(|rev| Revision::new(rev, false));
    Ok(Addition {
        name: name.trim_start_matches('@').trim_end_matches('/').parse()?,
        upstream: Upstream {
            urls: vec![url.into()],
            git: git.transpose()?,
        },
        folder: args.folder.clone(),
    })
}

pub fn run(context: &Context, args: Args) -> Result {
    let change = LockChange {
        add: (args.add.as_ref().map(|it| addition(it, &args))).transpose()?,
        remove: args.remove,
        update: args.update,
        only: args.only,
    };
    let (store, options) = (context.store()?, context.options()?);
    let mut project = Project::open(&folder(args.dir.trim_end_matches('#')))?;
    let replaces = |added: &Addition| project.collection_names().contains(&added.name.as_str());
    let moves =
        change.update || change.remove.is_some() || change.add.as_ref().is_some_and(replaces);
    let before = moves.then(|| project.evaluate(&options).ok());

    let (settings, display) = (context.settings(), Display::default());
    let listener = |event: Event<'_>| display.show(event);
    let locker = Locker::new(&store, &change, &settings.mirrors, &listener);
    let locked = locker.lock(&mut project, &options);
    if locked.is_err() && !moves && !args.dry_run {
        // What was found so far changes no derivation, and need not be found again.
        for path in save(&project)? {
            say(format!("note: wrote {}", path.display()));
        }
    }
    let after = locked?;
    say_notes(&after);

    let mut document = match before {
        Some(before) => forecast(context, &store, before.as_ref(), &after)?,
        None => json!({}),
    };
    let written = match args.dry_run {
        true => project.unsaved()?,
        false => save(&project)?,
    };
    let written = Vec::from_iter(written.iter().map(|path| path.display().to_string()));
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

fn save(project: &Project) -> Result<Vec<PathBuf>> {
    let saved = project.save()?;
    for copy in saved.set_aside {
        let copy = copy.display();
        say(format!(
            "note: a copy that had been changed is kept as {copy}"
        ));
    }
    Ok(saved.written)
}

/// Says what the new locks will have built, and returns that for `--json`.
fn forecast(
    context: &Context,
    store: &Store,
    before: Option<&Recipes>,
    after: &Recipes,
) -> Result<Value> {
    let settings = BuildFlags::default().settings(context)?;
    let rebuilds = Rebuilds::between(store, &settings, before, after)?;
    let (names, targets): (Vec<String>, Vec<_>) = rebuilds.wanted.into_iter().unzip();
    let builder = Builder::new(store, &after.graph, &settings, &|_| ());
    let tasks = builder.tasks(&builder.plan(&targets)?);
    if !context.json {
        if !names.is_empty() {
            say(format!("this changes {}", joined(&names, ", ")));
            crate::output::forecast::print(&after.graph, &tasks)?;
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
    Ok(json!({
        "changed": names,
        "unused": rebuilds.unused,
        "built": Vec::from_iter(builds.map(|task| &after.graph[task.drv].name)),
        "estimated_seconds": crate::output::forecast::total(&tasks).as_secs_f64(),
    }))
}
