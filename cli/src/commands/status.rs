use rstore_builder::slurm::{Ending, JobState, Submission};
use serde_json::{Value, json};

use crate::error::{Result, fail_with};
use crate::output::progress::Display;
use crate::output::{date, joined, print, print_json, print_table, say};
use crate::settings::context::Context;

/// Show the jobs of the last `build --slurm`. The status is 1 if one has failed
#[derive(clap::Args)]
pub struct Args {
    /// Show the build that this job is part of
    #[arg(value_name = "JOB_ID", conflicts_with = "all")]
    job: Option<String>,
    /// Show every build that the store remembers
    #[arg(long)]
    all: bool,
    /// First show its progress until it has ended. Ctrl-C leaves the jobs running
    #[arg(long, conflicts_with = "all")]
    wait: bool,
}

fn describe(state: &JobState) -> (String, &str) {
    match state {
        JobState::Present(state, detail) => (state.to_lowercase(), detail),
        JobState::Ended(Ending::Done { .. }) => ("done".to_owned(), ""),
        JobState::Ended(Ending::Failed { .. }) => ("failed".to_owned(), ""),
        JobState::Stopped(state) => (state.to_lowercase(), ""),
    }
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.existing_store()?;
    let submissions = Submission::chosen(&store, args.job.as_deref(), args.all)?;
    if submissions.is_empty() {
        say("no build has been submitted from this store");
    }
    let (mut documents, mut verdict): (Vec<Value>, Result) = (Vec::new(), Ok(()));
    for submission in &submissions {
        if args.wait {
            let display = Display::default();
            submission.follow(&store, &|event| display.show(event), &|_| false);
        }
        let states = submission.states(&store)?;
        let jobs = submission.jobs.iter().zip(states.iter().map(describe));
        if context.json {
            let jobs = jobs.map(|(job, (state, detail))| json!({"id": job.id, "names": job.names, "state": state, "detail": detail}));
            documents.push(json!({"command": submission.command, "created": submission.created, "jobs": jobs.collect::<Value>()}));
        } else {
            print(format!(
                "{}  {}",
                date(submission.created),
                submission.command
            ))?;
            print_table(jobs.map(|(job, (state, detail))| {
                [
                    format!("  {}", job.id),
                    state,
                    joined(&job.names, ", "),
                    detail.to_owned(),
                ]
            }))?;
        }
        verdict = fail_with(submission.failures(&store, &states));
    }
    if context.json {
        print_json(&json!({"builds": documents}))?;
    }
    verdict
}
