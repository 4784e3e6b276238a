use std::path::PathBuf;

use serde_json::json;

use crate::args::building::{BuildFlags, Building};
use crate::args::target::Targets;
use crate::error::Result;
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
    let targets = Targets::resolve(context, &store, &args.targets)?;
    let building = Building {
        context,
        flags: &BuildFlags::default(),
        store: &store,
        targets: &targets,
    };
    let files =
        building.with_builder(|builder| builder.gather(&targets.derivations(), &args.to))?;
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
