use crate::args::building::BuildFlags;
use crate::args::target;
use crate::error::{CommandError, Result};
use crate::settings::context::Context;

/// Open a shell in the sandbox of a build, or of one of its checks
#[derive(clap::Args)]
pub struct Args {
    target: String,
    /// Enter this check's sandbox, with the output read-only
    #[arg(long, value_name = "NAME")]
    check: Option<String>,
    /// Run this shell text and leave
    #[arg(short, long, value_name = "TEXT")]
    command: Option<String>,
    #[command(flatten)]
    flags: BuildFlags,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let targets = target::resolve(context, &store, std::slice::from_ref(&args.target))?;
    let status = args.flags.run(context, &store, &targets, |it| {
        it.shell(args.check.as_deref(), args.command)
    })?;
    match status {
        0 => Ok(()),
        status => Err(CommandError::silent(status as u8)),
    }
}
