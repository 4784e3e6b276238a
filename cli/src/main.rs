//! The `rstore` command: arguments, settings and everything that is printed.

mod building;
mod caches;
mod commands;
mod config;
mod context;
mod environment;
mod error;
mod forecast;
mod jobs;
mod kept_options;
mod modules;
mod notes;
mod output;
mod progress;
mod slurm;
mod target;
mod testing;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::context::{Context, GlobalArgs};

/// Builds ROCm toolchains into a content-addressed store, without root
#[derive(Parser)]
#[command(
    name = "rstore",
    version,
    after_help = "A TARGET is NAME (a built-in recipe), DIR#NAME (a package in DIR/rstore.star) or a store path."
)]
struct Cli {
    #[command(flatten)]
    global: GlobalArgs,
    #[command(subcommand)]
    command: Command,
}

/// Clap's errors quote what was typed.
fn refuse(error: clap::Error) -> ! {
    let text = error.to_string();
    if rstore_core::without_credentials(&text) == text {
        error.exit();
    }
    output::say(text.trim_end());
    std::process::exit(error.exit_code())
}

fn main() -> ExitCode {
    let Cli { global, command } = Cli::try_parse().unwrap_or_else(|error| refuse(error));
    // Jobs on nodes with an older rstore must not fail for a setting that it does not know.
    let needs_config = !matches!(
        command,
        Command::Env(_) | Command::Run(_) | Command::Lease(_)
    );
    let in_a_job = match &command {
        Command::Lease(lease) => Some(&lease.which.profile),
        _ => None,
    };
    match Context::new(global, needs_config, in_a_job).and_then(|context| command.run(&context)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => error.report(),
    }
}
