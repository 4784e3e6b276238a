use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use rstore_builder::Builder;
use rstore_core::{IoContext, Store, StoreName, disk};
use serde_json::json;

use crate::args::target::{TargetKind, Targets};
use crate::error::{CommandError, Result};
use crate::output::{output_failed, print_json, say};
use crate::settings::context::Context;

/// Print the log of a target's build and checks, failed or not
#[derive(clap::Args)]
pub struct Args {
    target: String,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let targets = Targets::resolve(context, &store, std::slice::from_ref(&args.target))?;
    let logs: Vec<PathBuf> = match &targets.list[0].kind {
        TargetKind::Object(id) => store.logs_of(id)?,
        TargetKind::Package { drv, .. } => {
            match Builder::new(&store, &targets.graph, &context.settings(), &|_| ()).logs(*drv) {
                Ok(logs) if !logs.is_empty() => logs,
                _ => latest_log(&store, &targets.graph[*drv].name)?
                    .into_iter()
                    .collect(),
            }
        }
    };
    if logs.is_empty() {
        return Err(
            CommandError::failed(format!("there is no log of {}", args.target))
                .hint("only what has been built in this store has one"),
        );
    }
    if context.json {
        let mut text = String::new();
        for log in &logs {
            text.push_str(&fs::read_to_string(log).doing("read", log)?);
        }
        return print_json(&json!({"logs": logs, "text": text}));
    }
    for log in logs {
        io::copy(
            &mut File::open(&log).doing("read", &log)?,
            &mut io::stdout(),
        )
        .map_err(output_failed)?;
    }
    Ok(())
}

/// For a user who has already begun to mend the recipe.
fn latest_log(store: &Store, name: &StoreName) -> Result<Option<PathBuf>> {
    let folder = store.layout().logs_of(name);
    let logs = disk::names_in(&folder)?
        .into_iter()
        .map(|file| folder.join(file));
    let latest = logs.max_by_key(|log| log.metadata().and_then(|file| file.modified()).ok());
    if latest.is_some() {
        say(format!(
            "note: {name} has not been built as it now stands; this is its latest log"
        ));
    }
    Ok(latest)
}
