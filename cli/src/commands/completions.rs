use std::io::Write;

use clap::CommandFactory;

use crate::error::Result;
use crate::output::output_failed;
use crate::settings::context::Context;

/// Print a shell's completion script
#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(_: &Context, args: Args) -> Result {
    // It would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut crate::Cli::command(),
        "rstore",
        &mut script,
    );
    std::io::stdout().write_all(&script).map_err(output_failed)
}
