use rstore_core::Claim;

use crate::args::target;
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
    let objects = target::built(context, &store, &args.targets)?;
    for id in &objects {
        store.roots().claim(id, &Claim::Pin)?;
    }
    print_paths(context.json, "pinned", &store, &objects)
}
