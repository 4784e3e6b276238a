use std::path::PathBuf;

use rstore_builder::{Event, Fetcher};
use serde_json::json;

use crate::args::target;
use crate::error::Result;
use crate::output::progress::Display;
use crate::output::{print, print_json, say};
use crate::settings::context::Context;

/// Gather every download that targets need, for `build --offline --mirror DIR`
#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,
    /// The folder to fill
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let targets = target::resolve(context, &store, &args.targets)?;
    let (settings, display) = (context.settings(), Display::default());
    let listener = |event: Event<'_>| display.show(event);
    let files = Fetcher::new(&store, &settings, &listener).gather(
        &targets.graph,
        &targets.derivations(),
        &args.to,
    )?;
    if context.json {
        let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
        return print_json(&json!({"files": files}));
    }
    say(format!(
        "files in the mirror for these targets: {}",
        files.len()
    ));
    print(args.to.display())
}
