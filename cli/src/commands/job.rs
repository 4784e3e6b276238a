use std::path::PathBuf;
use std::sync::Arc;

use rstore_builder::slurm::Job;
use rstore_core::{DerivationHash, IoContext, StoreName};
use signal_hook::consts::SIGUSR1;

use crate::args::building::{BuildFlags, stop_on_signals};
use crate::error::Result;
use crate::settings::context::Context;

/// Do one job of `build --slurm`
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    submission: StoreName,
    position: usize,
    #[arg(long)]
    link: Vec<PathBuf>,
    /// What each link leads to
    #[arg(long)]
    linked: Vec<DerivationHash>,
    /// Build this again, in place of what is recorded
    #[arg(long)]
    replace: Vec<DerivationHash>,
    #[command(flatten)]
    flags: BuildFlags,
}

pub fn run(context: &Context, args: Args) -> Result {
    let mut settings = args.flags.settings(context)?;
    settings.replace.extend(args.replace);
    let job = Job {
        submission: args.submission,
        position: args.position,
        links: args.link.into_iter().zip(args.linked).collect(),
        is_warned: Arc::default(),
    };
    signal_hook::flag::register(SIGUSR1, job.is_warned.clone()).doing("catch", "SIGUSR1")?;
    stop_on_signals(&settings.stop);
    Ok(job.run(&context.store()?, settings)?)
}
