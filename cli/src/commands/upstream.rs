use std::path::{Path, PathBuf};

use rstore_builder::request::UNLEASED;
use rstore_core::{Standing, Store};
use serde_json::json;

use crate::error::{CommandError, Result};
use crate::output::{print_json, print_paths, print_table, say};
use crate::settings::context::Context;

/// List what this store borrows from its upstream, and lease what is not yet leased
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Build on the store in DIR from now on
    Use { dir: PathBuf },
    /// Copy all that is borrowed, so that this store needs no upstream
    Copy,
    /// In a site's store: make what others' builds would otherwise copy each time
    Prepare,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.existing_store()?;
    match args.action {
        Some(Action::Use { dir }) => adopt(context, store, &dir),
        Some(Action::Copy) => print_paths(
            context.json,
            "copied",
            &store,
            &store.borrowing().copy_borrowed()?,
        ),
        Some(Action::Prepare) => {
            let twins = store.borrowing().prepare_for_borrowers()?;
            say(format!(
                "objects that are ready for others' sandboxes: {twins}"
            ));
            match context.json {
                true => print_json(&json!({"twins": twins})),
                false => Ok(()),
            }
        }
        None => list(context, &store),
    }
}

fn adopt(context: &Context, mut store: Store, dir: &Path) -> Result {
    let root = store.adopt_upstream(dir)?;
    say(format!(
        "{} builds on {}",
        store.layout().root().display(),
        root.display()
    ));
    match context.json {
        true => print_json(&json!({"upstream": root})),
        false => Ok(()),
    }
}

fn list(context: &Context, store: &Store) -> Result {
    let loans = store.borrowing().loans()?;
    match context.json {
        true => print_json(&json!({"loans": loans}))?,
        false => print_table(loans.iter().map(|loan| {
            let standing = format!("{:?}", loan.standing).to_lowercase();
            [
                standing,
                loan.object.to_string(),
                loan.from.display().to_string(),
            ]
        }))?,
    }
    if loans.is_empty() {
        say("this store borrows nothing");
    }
    let any = |standing: Standing| loans.iter().any(|loan| loan.standing == standing);
    if any(Standing::Unleased) {
        say(format!("note: {UNLEASED}"));
    }
    match any(Standing::Lost) {
        true => Err(CommandError::failed("the upstream no longer has some of these")
            .hint("check that it is mounted; if it is, building your packages again brings back what they need")),
        false => Ok(()),
    }
}
