//! Holding a generation for work that the collector cannot see.

use std::time::Duration;

use rstore_core::{Claim, Generation, Profile, SlurmJob, Store};

use super::queue;
use crate::error::{Error, Result};
use crate::host::loaded_generation;

/// Stands in for a job that the collector may not be shown.
const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

pub enum Term {
    For(Duration),
    Job(SlurmJob),
}

pub struct Lease {
    pub generation: Generation,
    /// None if only a job's end ends it.
    pub until: Option<u64>,
}

impl Lease {
    /// Without `number`, it is of the generation that is loaded, or else of the current one.
    pub fn take(
        store: &Store,
        profile: &Profile<'_>,
        number: Option<u32>,
        term: Term,
    ) -> Result<Self> {
        let loaded = loaded_generation(store, profile)?.map(|it| it.number);
        let generation = number
            .or(loaded)
            .map_or_else(|| profile.current(), |it| profile.generation(it))?;
        let claim = |claim: Claim| store.roots().claim(&generation.object, &claim);
        let time = match term {
            Term::For(time) => Some(time),
            Term::Job(job) if queue::has_ended(&job) => {
                let problem = format!("Slurm has no job {} that is queued or running", job.id);
                return Err(Error::wrong_request(problem, "`squeue --me` lists yours"));
            }
            Term::Job(job) => {
                let cluster = job.cluster.clone().or_else(queue::cluster);
                claim(Claim::Job(SlurmJob { cluster, ..job }))?;
                queue::hides_jobs().then_some(WEEK)
            }
        };
        let now = store.now()?;
        let until = time.map(|time| now.saturating_add(time.as_secs()));
        until.map(|until| claim(Claim::Lease(until))).transpose()?;
        Ok(Self { generation, until })
    }
}
