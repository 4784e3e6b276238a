use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rstore_core::Environment;

use crate::args::profile::ProfileFlag;
use crate::error::{CommandError, Result};
use crate::settings::context::Context;

/// Run one command inside a profile
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: ProfileFlag,
    /// Also set LD_LIBRARY_PATH
    #[arg(long)]
    library_path: bool,
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let generation = store.profile(args.which.profile).current()?;
    // The collector finds the generation in the program's environment.
    let mut command = Command::new(&args.command[0]);
    Environment::of(&store.path(&generation.object))?.apply(&mut command, args.library_path);
    let error = command.args(&args.command[1..]).exec();
    Err(
        CommandError::failed(format!("cannot run {}: {error}", args.command[0].display()))
            .hint("`rstore profile list` shows what the profile holds"),
    )
}
