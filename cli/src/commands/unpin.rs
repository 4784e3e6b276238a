use rstore_core::Claim;

use crate::args::target;
use crate::error::{CommandError, Result};
use crate::output::print_paths;
use crate::settings::context::Context;

/// Take back a pin
#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let objects = target::built(context, &store, &args.targets)?;
    for id in &objects {
        if !store.roots().unclaim(id, &Claim::Pin)? {
            return Err(CommandError::wrong_request(format!("{id} is not pinned"))
                .hint("`rstore roots` lists the pins"));
        }
    }
    print_paths(context.json, "unpinned", &store, &objects)
}
