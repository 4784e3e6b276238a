use std::fs::{self, File};
use std::io;

use rstore_builder::inspect::Logs;
use rstore_core::IoContext;
use serde_json::json;

use crate::args::target;
use crate::error::Result;
use crate::output::{output_failed, print_json, say};
use crate::settings::context::Context;

/// Print the log of a target's build and checks, failed or not
#[derive(clap::Args)]
pub struct Args {
    target: String,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let targets = target::resolve(context, &store, std::slice::from_ref(&args.target))?;
    let Logs {
        files: logs,
        outdated,
    } = Logs::of(&store, &targets)?;
    if let Some(name) = outdated {
        say(format!(
            "note: {name} has not been built as it now stands; this is its latest log"
        ));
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
