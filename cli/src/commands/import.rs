use std::path::PathBuf;

use crate::args::caches::TrustFlags;
use crate::error::Result;
use crate::output::print_paths;
use crate::settings::context::Context;

/// Read a file that `export` wrote, and print the paths of its targets
#[derive(clap::Args)]
pub struct Args {
    file: PathBuf,
    #[command(flatten)]
    trust: TrustFlags,
}

pub fn run(context: &Context, args: Args) -> Result {
    let (keys, store) = (args.trust.keys(context)?, context.store()?);
    print_paths(
        context.json,
        "paths",
        &store,
        &store.archives().import(&args.file, keys)?,
    )
}
