//! Asking Slurm about jobs. `squeue --json` changes between releases, so this uses `-o`.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::path::Path;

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

/// A queued or running job. The tasks of an array have the array's ID.
#[derive(Debug)]
struct Present {
    id: u32,
    /// By the controller's clock. Slurm sets it anew when it queues a job again.
    submitted: Option<u64>,
    was_requeued: bool,
    is_pending: bool,
}

fn present() -> Result<Vec<Present>> {
    Ok(parse_present(&squeue(&[
        "-O",
        "ArrayJobID:20,SubmitTime:30,RestartCnt:12,State:20",
    ])?))
}

fn parse_present(rows: &str) -> Vec<Present> {
    let row = |line: &str| {
        let mut fields = line.split_whitespace();
        Some(Present {
            id: fields.next()?.parse().ok()?,
            submitted: fields.next().and_then(|it| it.parse().ok()),
            was_requeued: fields.next() != Some("0"),
            is_pending: fields.next() == Some("PENDING"),
        })
    };
    rows.lines().filter_map(row).collect()
}

/// Stands for every job that is now queued or running, if there is any.
pub(crate) fn present_jobs() -> Result<Option<SlurmJob>> {
    Ok(standing_for(&present()?).map(|jobs| SlurmJob {
        cluster: cluster(),
        ..jobs
    }))
}

fn standing_for(jobs: &[Present]) -> Option<SlurmJob> {
    let times: Option<Vec<u64>> = jobs.iter().map(|job| job.submitted).collect();
    Some(SlurmJob {
        id: jobs.iter().map(|job| job.id).max()?.to_string(),
        cluster: None,
        and_earlier: true,
        submitted_by: times.and_then(|times| times.into_iter().max()),
    })
}

impl Present {
    /// Whether it may be one of those that `lease` stands for. IDs wrap, and a federation's do
    /// not rise together, so they decide only where there is no time to go by.
    fn holds(&self, lease: &SlurmJob, is_cron: impl FnOnce(u32) -> bool) -> bool {
        let by_id = self.id <= lease.id.parse().unwrap_or(u32::MAX);
        let by_time = self
            .submitted
            .zip(lease.submitted_by)
            .map(|(own, last)| own <= last);
        let is_old = by_time.unwrap_or(by_id);
        // All runs of a scrontab job have one ID, and each starts from a fresh environment.
        (is_old && !self.is_pending)
            || ((is_old || (self.was_requeued && by_id)) && !is_cron(self.id))
    }
}

fn is_cron(id: u32) -> bool {
    let said = ask("scontrol", ["show", "job", &id.to_string()], "").unwrap_or_default();
    said.lines()
        .any(|line| line.trim_start().starts_with("CronJob=Yes"))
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
        return Ok(!present()?.iter().any(|it| it.holds(job, is_cron)));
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

/// The job that `sbatch` has just made, of which it printed `said`. A site's wrapper or plugin
/// may print too, or instead, so then Slurm is asked which job is new in `folder`.
pub(super) fn submitted_id(said: &str, folder: &Path, known: &[&str]) -> Result<String> {
    let in_folder = || squeue(&["--me", "--states=all", "-o", "%i|%Z"]).unwrap_or_default();
    find_id(said, &folder.to_string_lossy(), known, in_folder).ok_or_else(|| Error::Slurm {
        program: "sbatch",
        said: format!("it printed {said:?}, and no job's ID"),
    })
}

fn find_id(
    said: &str,
    folder: &str,
    known: &[&str],
    queue: impl FnOnce() -> String,
) -> Option<String> {
    // `ID` or `ID;CLUSTER`.
    let id = |line: &str| {
        Some(
            line.trim()
                .split(';')
                .next()?
                .parse::<u32>()
                .ok()?
                .to_string(),
        )
    };
    let is_new = |(id, place): &(&str, &str)| *place == folder && !known.contains(id);
    let alone = id(said).filter(|_| said.trim().lines().count() == 1);
    alone
        .or_else(|| {
            id(queue()
                .lines()
                .filter_map(|row| row.split_once('|'))
                .find(is_new)?
                .0)
        })
        .or_else(|| said.lines().rev().find_map(id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jobs_id_is_found_whatever_else_sbatch_prints() {
        let found = |said, queue: &str| find_id(said, "/s/jobs/a", &["6"], || queue.to_owned());
        for said in [
            "7\n",
            "7;east\n",
            "Your account is apps\n7\n",
            "7\r\nThank you",
        ] {
            assert_eq!(found(said, "").unwrap(), "7", "{said}");
        }
        for said in ["Submitted batch job 7", "7\n500\n", "500;hours left\n7", ""] {
            assert_eq!(
                found(said, "5|/home\n6|/s/jobs/a\n7|/s/jobs/a").unwrap(),
                "7",
                "{said}"
            );
        }
        assert_eq!(found("Refused", "6|/s/jobs/a"), None);
    }

    /// Job 3 is scrontab's.
    fn holds(lease: &SlurmJob, row: &str) -> bool {
        parse_present(row)[0].holds(lease, |id| id == 3)
    }

    #[test]
    fn a_lease_is_held_by_the_jobs_that_were_there_whatever_their_ids() {
        let then =
            parse_present("Notice\n3 900 4 PENDING\n67043328 990 0 RUNNING\n8 1000 0 PENDING");
        let lease = standing_for(&then).unwrap();
        for (row, expected) in [
            ("67043328 990 0 RUNNING", true),
            ("8 1000 0 PENDING", true),
            // Queued again, with the environment that it was submitted with.
            ("8 2000 1 PENDING", true),
            // Later ones, after the IDs have wrapped.
            ("9 1001 0 RUNNING", false),
            ("67043329 2000 1 PENDING", false),
            ("3 900 4 RUNNING", true),
            ("3 900 4 PENDING", false),
            ("3 2000 5 RUNNING", false),
            ("8 N/A 0 PENDING", true),
        ] {
            assert_eq!(holds(&lease, row), expected, "{row}");
        }
        assert_eq!(standing_for(&[]), None);
    }

    #[test]
    fn a_lease_without_a_time_goes_by_ids() {
        let lease =
            serde_json::from_str(r#"{"id": "8", "cluster": null, "and_earlier": true}"#).unwrap();
        let rows = [
            "8 5 0 PENDING",
            "9 5 0 RUNNING",
            "3 5 1 PENDING",
            "3 5 1 RUNNING",
        ];
        assert_eq!(
            rows.map(|row| holds(&lease, row)),
            [true, false, false, true]
        );
    }
}
