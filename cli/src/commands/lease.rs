use std::time::Duration;

use rstore_builder::slurm;
use rstore_core::{Claim, SlurmJob};
use serde_json::json;

use crate::environment::{ProfileFlag, loaded_generation};
use crate::error::{CommandError, Result};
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
    let profile = store.profile(args.which.profile);
    let loaded = loaded_generation(&store, &profile)?;
    let generation = match args
        .generation
        .or(loaded.map(|generation| generation.number))
    {
        Some(number) => profile.generation(number)?,
        None => profile.current()?,
    };
    let now = store.now()?;
    let until = args.time.map(|time| now.saturating_add(time.as_secs()));
    let (claim, end) = match args.job.clone() {
        Some(mut job) => {
            let id = &job.id;
            if slurm::has_ended(&job) {
                return Err(CommandError::wrong_request(format!(
                    "Slurm has no job {id} that is queued or running"
                ))
                .hint("`squeue --me` lists yours"));
            }
            let mut end = format!("job {id} ends");
            if slurm::hides_jobs() {
                let week = now + 7 * 24 * 3600;
                store.claim(&generation.object, &Claim::Lease(week))?;
                end = format!(
                    "{}, since Slurm may hide the job from the collector; --for holds it longer",
                    date(week)
                );
            }
            job.cluster = job.cluster.or_else(slurm::cluster);
            (Claim::Job(job), end)
        }
        None => (
            Claim::Lease(until.unwrap_or_default()),
            date(until.unwrap_or_default()),
        ),
    };
    store.claim(&generation.object, &claim)?;
    say(format!(
        "generation {} of {} is held until {end}",
        generation.number,
        profile.name()
    ));
    let path = store.path(&generation.object);
    match context.json {
        true => print_json(
            &json!({"path": path, "generation": generation.number, "until": until, "job": args.job}),
        ),
        false => print(path.display()),
    }
}
