use rstore_core::Claim;

use crate::args::target::Targets;
use crate::error::Result;
use crate::output::print_paths;
use crate::settings::context::Context;

/// Keep built targets from garbage collection
#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let objects = Targets::resolve(context, &store, &args.targets)?.objects(context, &store)?;
    for id in &objects {
        store.claim(id, &Claim::Pin)?;
    }
    print_paths(context.json, "pinned", &store, &objects)
}
