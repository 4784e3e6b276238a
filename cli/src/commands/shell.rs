use crate::args::building::{BuildFlags, Building};
use crate::args::target::Targets;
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
    let (targets, drv) = Targets::one_package(context, &store, &args.target)?;
    let arguments: Vec<String> = args
        .command
        .into_iter()
        .flat_map(|text| ["-c".to_owned(), text])
        .collect();
    let building = Building {
        context,
        flags: &args.flags,
        store: &store,
        targets: &targets,
    };
    let status = building.with_builder(|builder| match &args.check {
        Some(check) => builder.check_shell(drv, check, &arguments),
        None => builder.build_shell(drv, &arguments),
    })?;
    match status {
        0 => Ok(()),
        status => Err(CommandError::silent(status as u8)),
    }
}
