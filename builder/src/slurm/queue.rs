//! Asking Slurm about jobs. `squeue --json` changes between releases, so this uses `-o`.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;

use rstore_core::SlurmJob;

use super::commands::ask;
use crate::error::{Error, Result};

/// The cluster that Slurm's commands talk to from this host.
pub fn cluster() -> Option<String> {
    setting("ClusterName").ok().flatten()
}

/// Whether another user's job looks like one that has ended.
pub fn hides_jobs() -> bool {
    let kinds = setting("PrivateData").ok().flatten();
    kinds.is_some_and(|kinds| kinds.split(',').any(|kind| kind == "jobs"))
}

fn setting(name: &str) -> Result<Option<String>> {
    let said = ask("scontrol", ["show", "config"], "")?;
    let value = said.lines().find_map(|line| line.strip_prefix(name));
    Ok(value.map(|value| value.trim_start_matches([' ', '=']).trim().to_owned()))
}

fn squeue(arguments: &[&str]) -> Result<String> {
    match ask(
        "squeue",
        ["--noheader", "--all"].iter().chain(arguments),
        "",
    ) {
        // Slurm forgets a job some minutes after its end.
        Err(Error::Slurm { said, .. }) if said.contains("Invalid job id specified") => {
            Ok(String::new())
        }
        answer => answer,
    }
}

/// The IDs of all queued and running jobs. The tasks of an array have the array's.
fn present_ids() -> Result<Vec<u32>> {
    Ok(squeue(&["-o", "%F"])?
        .lines()
        .flat_map(str::parse)
        .collect())
}

/// Stands for every job that is now queued or running, if there is any.
pub fn present_jobs() -> Result<Option<SlurmJob>> {
    let latest = present_ids()?.into_iter().max();
    Ok(latest.map(|id| SlurmJob::new(id.to_string(), cluster()).with_earlier()))
}

/// True only if Slurm says so: a controller that does not answer ends no job.
pub fn has_ended(job: &SlurmJob) -> bool {
    ended_jobs()(job)
}

/// `has_ended` for many jobs, which waits for a silent controller only once.
pub fn ended_jobs() -> impl Fn(&SlurmJob) -> bool {
    let (here, is_silent) = (OnceCell::new(), Cell::new(false));
    move |job| {
        let note_silence =
            |error: &Error| is_silent.set(matches!(error, Error::SlurmSilent { .. }));
        let ask_cluster = || {
            setting("ClusterName")
                .inspect_err(note_silence)
                .ok()
                .flatten()
        };
        let is_here = || job.cluster.is_none() || job.cluster == *here.get_or_init(ask_cluster);
        !is_silent.get() && is_here() && is_over(job).inspect_err(note_silence).unwrap_or(false)
    }
}

fn is_over(job: &SlurmJob) -> Result<bool> {
    if job.and_earlier {
        let last: u32 = job.id.parse().unwrap_or(u32::MAX);
        return Ok(present_ids()?.iter().all(|id| *id > last));
    }
    let said = squeue(&["-o", "%T", &format!("--jobs={}", job.id)])?;
    Ok(said.trim().is_empty())
}

/// The state and its reason, for each of these jobs that Slurm still knows.
pub(super) fn states(ids: &[&str]) -> Result<HashMap<String, (String, String)>> {
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let jobs = format!("--jobs={}", ids.join(","));
    let said = squeue(&["--states=all", "-o", "%i|%T|%r", &jobs])?;
    let row = |line: &str| {
        let mut fields = line.splitn(3, '|').map(str::to_owned);
        Some((fields.next()?, (fields.next()?, fields.next()?)))
    };
    Ok(said.lines().filter_map(row).collect())
}

/// Ends a running job and queues it again under its ID, so that what depends on it waits on.
pub fn requeue(id: &str) -> Result<()> {
    ask("scontrol", ["requeue", id], "").map(drop)
}
