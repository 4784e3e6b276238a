//! The `rstore` command: arguments, settings and everything that is printed.

mod args;
mod commands;

mod error;
mod notes;
mod output;
mod settings;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::commands::Command;
use crate::settings::context::{Context, GlobalArgs};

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
    let matches = output::help::by_task(Cli::command()).try_get_matches();
    let parsed = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    let Cli { global, command } = parsed.unwrap_or_else(|error| refuse(error));
    if global.verbose {
        output::trace::start();
    }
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
