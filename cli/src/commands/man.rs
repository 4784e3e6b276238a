use std::path::PathBuf;

use clap::CommandFactory;
use rstore_core::{IoContext, disk};

use crate::error::Result;
use crate::settings::context::Context;

/// Write a man page for each command
#[derive(clap::Args)]
pub struct Args {
    /// Such as ~/.local/share/man/man1
    dir: PathBuf,
}

pub fn run(_: &Context, args: Args) -> Result {
    disk::create_folders(&args.dir, 0o755)?;
    Ok(clap_mangen::generate_to(crate::Cli::command(), &args.dir).doing("write", &args.dir)?)
}
