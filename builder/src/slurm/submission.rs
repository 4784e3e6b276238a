//! One build as Slurm jobs on a shared store: its record, and following its jobs.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rstore_core::{Claim, DerivationHash, MemoryTree, ObjectId, SlurmJob, Store, StoreName, disk};
use serde::{Deserialize, Serialize};

use super::commands::ask;
use super::journal::{Ending, Journal, Replay};
use super::queue;
use crate::Event;
use crate::error::{Error, Result};

const RECORD: &str = "submission.json";
const FINAL: [&str; 9] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
];
/// How long another host's file may take to appear. NFS remembers a missing name for a minute.
pub const FILE_PATIENCE: Duration = Duration::from_secs(90);
const JOURNAL_INTERVAL: Duration = Duration::from_millis(200);
/// Journals tell of all but a job's death, so the controller is seldom asked.
const QUEUE_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    pub name: StoreName,
    pub created: u64,
    pub command: String,
    pub cluster: Option<String>,
    /// Frozen recipe folders, so that an edit does not reach a queued job.
    pub recipes: Vec<ObjectId>,
    pub jobs: Vec<Submitted>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submitted {
    pub id: String,
    pub derivations: Vec<DerivationHash>,
    pub names: Vec<StoreName>,
}

#[derive(Clone, Debug)]
pub enum JobState {
    /// Queued or running: Slurm's word for it, and why or at what.
    Present(String, String),
    Ended(Ending),
    /// Over without a word of its own: Slurm's, while it remembers the job.
    Stopped(String),
}

impl Submission {
    /// Waits until all its jobs have been submitted.
    pub fn open(store: &Store, name: &StoreName) -> Result<Self> {
        drop(store.locks().lock(name.as_str(), || ())?);
        // Locks may do nothing here, and another host's file may be slow to appear.
        let started = Instant::now();
        while Self::read(store, name)?.is_none() && started.elapsed() < FILE_PATIENCE {
            std::thread::sleep(JOURNAL_INTERVAL);
            let _ = disk::names_in(&store.layout().submission(name));
        }
        // An earlier job on this node may have looked for what another node has since built.
        store.look_again();
        Self::read(store, name)?.ok_or_else(|| Error::NotApplicable {
            name: name.clone(),
            reason: "was not submitted whole; build again".to_owned(),
        })
    }

    /// Oldest first.
    pub fn all(store: &Store) -> Result<Vec<Self>> {
        let names = disk::names_in(&store.layout().submissions())?;
        let names = names.iter().flat_map(|name| name.parse());
        names
            .filter(|name| store.layout().submission(name).is_dir())
            .filter_map(|name| Self::read(store, &name).transpose())
            .collect()
    }

    fn read(store: &Store, name: &StoreName) -> Result<Option<Self>> {
        Ok(rstore_core::read_json(
            &store.layout().submission(name).join(RECORD),
        )?)
    }

    pub(super) fn save(&self, store: &Store) -> Result<()> {
        // A journal that is there from the start cannot be remembered as missing.
        for job in &self.jobs {
            store.open_to_append(&self.journal_file(store, job))?;
        }
        Ok(store.write_json(&self.folder(store).join(RECORD), self)?)
    }

    pub(super) fn folder(&self, store: &Store) -> PathBuf {
        store.layout().submission(&self.name)
    }

    /// What Slurm and the job itself printed.
    pub fn log(&self, store: &Store, job: &Submitted) -> PathBuf {
        self.folder(store).join(format!("{}.log", job.id))
    }

    fn journal_file(&self, store: &Store, job: &Submitted) -> PathBuf {
        self.folder(store).join(format!("{}.events", job.id))
    }

    pub(super) fn journal<'a>(&self, store: &'a Store, job: &Submitted) -> Journal<'a> {
        Journal::begin(store, self.journal_file(store, job))
    }

    /// Leases objects until all the jobs have ended. One object that refers to them all saves
    /// a lease for each, and tells the collector by its name to keep this record.
    pub fn keep(&self, store: &Store, objects: BTreeSet<ObjectId>) -> Result<()> {
        let holder = store
            .publisher()
            .add_tree(&MemoryTree::new(self.name.clone()).referring_to(objects))?;
        for job in &self.jobs {
            let job = SlurmJob::new(job.id.clone(), self.cluster.clone());
            store.roots().claim(&holder, &Claim::Job(job))?;
        }
        Ok(())
    }

    pub fn cancel(&self) -> Result<()> {
        let ids = self.jobs.iter().map(|job| job.id.as_str());
        match self.jobs.is_empty() {
            true => Ok(()),
            false => ask("scancel", ["--quiet"].into_iter().chain(ids), "").map(drop),
        }
    }

    pub fn states(&self, store: &Store) -> Result<Vec<JobState>> {
        self.look(&mut self.replays(store), &|_| ())
    }

    /// Replays the jobs' events until they are all over, or until `enough` says so.
    pub fn follow(
        &self,
        store: &Store,
        listener: &(dyn Fn(Event<'_>) + Sync),
        enough: &dyn Fn(&[Ending]) -> bool,
    ) -> Vec<JobState> {
        let mut replays = self.replays(store);
        let mut states = vec![JobState::Present("PENDING".into(), String::new()); replays.len()];
        let (mut asked, mut last_present) = (Instant::now(), Instant::now());
        loop {
            for (replay, state) in replays.iter_mut().zip(&mut states) {
                replay.catch_up(listener);
                if let Some(ending) = &replay.ending {
                    *state = JobState::Ended(ending.clone());
                }
            }
            if asked.elapsed() >= QUEUE_INTERVAL {
                asked = Instant::now();
                match self.look(&mut replays, listener) {
                    Ok(now) => states = now,
                    // The jobs go on while their controller restarts.
                    Err(error) => listener(Event::Note(&error.to_string())),
                }
            }
            let endings: Vec<Ending> = replays.iter().flat_map(|r| r.ending.clone()).collect();
            let is_present = |state: &JobState| matches!(state, JobState::Present(..));
            if states.iter().any(is_present) {
                last_present = Instant::now();
            }
            // A job that ended well has written its ending, which this host has yet to see.
            let is_late = |state: &JobState| {
                matches!(state, JobState::Stopped(how) if how == "COMPLETED")
                    && last_present.elapsed() < FILE_PATIENCE
            };
            if enough(&endings) || !states.iter().any(|it| is_present(it) || is_late(it)) {
                replays
                    .iter_mut()
                    .for_each(|replay| replay.abandon(listener));
                return states;
            }
            std::thread::sleep(JOURNAL_INTERVAL);
        }
    }

    fn replays(&self, store: &Store) -> Vec<Replay> {
        let replay = |job: &Submitted| Replay::new(self.journal_file(store, job));
        self.jobs.iter().map(replay).collect()
    }

    fn look(
        &self,
        replays: &mut [Replay],
        listener: &(dyn Fn(Event<'_>) + Sync),
    ) -> Result<Vec<JobState>> {
        replays
            .iter_mut()
            .for_each(|replay| replay.catch_up(listener));
        let open = self
            .jobs
            .iter()
            .zip(&*replays)
            .filter(|(_, replay)| replay.ending.is_none());
        let mut known = queue::states(&Vec::from_iter(open.map(|(job, _)| job.id.as_str())))?;
        let state = |(job, replay): (&Submitted, &mut Replay)| {
            // It may have ended since.
            replay.catch_up(listener);
            match (&replay.ending, known.remove(&job.id)) {
                (Some(ending), _) => JobState::Ended(ending.clone()),
                (_, None) => JobState::Stopped("ENDED".to_owned()),
                (_, Some((state, _))) if FINAL.contains(&state.as_str()) => {
                    JobState::Stopped(state)
                }
                (_, Some((state, reason))) => {
                    let doing = replay.doing.clone().filter(|_| state == "RUNNING");
                    JobState::Present(state, doing.unwrap_or(reason.replace("None", "")))
                }
            }
        };
        Ok(self.jobs.iter().zip(replays).map(state).collect())
    }
}
