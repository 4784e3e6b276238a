use std::time::Duration;

use rstore_builder::slurm::{Lease, Term};
use rstore_core::SlurmJob;
use serde_json::json;

use crate::args::profile::ProfileFlag;
use crate::error::Result;
use crate::output::{date, print, print_json, say};
use crate::settings::context::Context;

/// Hold a generation for work on other hosts. Any user may
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("term").required(true))]
pub struct Args {
    #[command(flatten)]
    pub which: ProfileFlag,
    /// For this long, such as 7d
    #[arg(long = "for", value_name = "TIME", group = "term", value_parser = humantime::parse_duration)]
    time: Option<Duration>,
    /// Until this Slurm job has ended
    #[arg(long, value_name = "ID", group = "term", value_parser = job_id)]
    job: Option<SlurmJob>,
    /// This generation [default: the one that is loaded, else the current one]
    #[arg(long, value_name = "N")]
    generation: Option<u32>,
}

fn job_id(text: &str) -> Result<SlurmJob, &'static str> {
    // `sbatch --parsable` may add the cluster.
    let mut parts = text.trim().splitn(2, ';').map(str::to_owned);
    let (id, cluster) = (parts.next().unwrap_or_default(), parts.next());
    let is_id = id
        .splitn(2, ['_', '+'])
        .all(|part| part.parse::<u32>().is_ok());
    is_id
        .then_some(SlurmJob::new(id, cluster))
        .ok_or("a job's ID is a number, as in $SLURM_JOB_ID")
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let term = args
        .job
        .clone()
        .map_or(Term::For(args.time.unwrap_or_default()), Term::Job);
    let profile = store.profile(args.which.profile);
    let Lease { generation, until } = Lease::take(&store, &profile, args.generation, term)?;
    let end = match (&args.job, until.map(date)) {
        (Some(job), None) => format!("job {} ends", job.id),
        (Some(_), Some(date)) => format!(
            "{date}, since Slurm may hide the job from the collector; --for holds it longer"
        ),
        (None, date) => date.unwrap_or_default(),
    };
    say(format!(
        "generation {} of {} is held until {end}",
        generation.number,
        profile.name()
    ));
    let until = until.filter(|_| args.job.is_none());
    let path = store.path(&generation.object);
    match context.json {
        true => print_json(
            &json!({"path": path, "generation": generation.number, "until": until, "job": args.job}),
        ),
        false => print(path.display()),
    }
}
