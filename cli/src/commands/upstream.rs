use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rstore_core::{IoContext, Standing, Store, disk};
use serde_json::json;

use crate::args::building::UNLEASED;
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
        Some(Action::Copy) => print_paths(context.json, "copied", &store, &store.copy_borrowed()?),
        Some(Action::Prepare) => {
            let twins = store.prepare_for_borrowers()?;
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
    store.set_upstream(dir)?;
    let (file, root) = (
        store.layout().config(),
        dir.canonicalize().doing("find", dir)?,
    );
    match &context.config.upstream {
        Some(known)
            if store
                .layout()
                .root()
                .join(known)
                .canonicalize()
                .is_ok_and(|it| it == root) => {}
        Some(known) => {
            return Err(CommandError::wrong_request(format!(
                "this store's upstream is already {}",
                known.display()
            ))
            .hint(format!("change `upstream` in {}", file.display())));
        }
        None => {
            let rest = disk::if_present(std::fs::read_to_string(&file)).doing("read", &file)?;
            let rest = rest.unwrap_or_default();
            // At the top, since a key that follows a table is that table's.
            let value = toml::Value::from(root.display().to_string());
            let text = format!(
                "upstream = {value}\n{}",
                rest.trim_start_matches('\u{feff}')
            );
            // It keeps its mode, since it may hold a cache's password.
            let mode = file.metadata().map_or(0o644, |found| found.mode() & 0o777);
            disk::replace(&file, |new| {
                let mut new = disk::create_file(new, mode)?;
                new.write_all(text.as_bytes()).and_then(|()| new.sync_all())
            })?;
        }
    }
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
    let loans = store.loans()?;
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
    let any = |standing: Standing| loans.iter().any(|loan| loan.standing == standing);
    if any(Standing::Unleased) {
        say(UNLEASED);
    }
    match any(Standing::Lost) {
        true => Err(CommandError::failed("the upstream no longer has some of these")
            .hint("check that it is mounted; if it is, building your packages again brings back what they need")),
        false => Ok(()),
    }
}
