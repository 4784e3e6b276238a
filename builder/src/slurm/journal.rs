//! A job's events as lines of JSON in the shared store, from which other hosts replay them.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rstore_core::{Store, StoreName};
use serde::{Deserialize, Serialize};

use crate::event::Listener;
use crate::{Activity, Event, Progress, TaskId};

/// Each line is a write to a shared file system.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Done {
        built: Vec<StoreName>,
        checked: Vec<StoreName>,
    },
    Failed {
        message: String,
        hints: Vec<String>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Entry {
    /// A run of the job begins, and whatever an earlier one was doing is over.
    Began,
    Started(TaskId, Activity, String),
    Step(TaskId, String),
    Progress(TaskId, Progress),
    Finished(TaskId, bool),
    Note(String),
    Ended(Ending),
}

pub struct Journal<'a> {
    store: &'a Store,
    path: PathBuf,
    last_progress: Mutex<HashMap<TaskId, Instant>>,
}

impl<'a> Journal<'a> {
    pub(super) fn begin(store: &'a Store, path: PathBuf) -> Self {
        let journal = Self {
            store,
            path,
            last_progress: Mutex::default(),
        };
        journal.write(&Entry::Began);
        journal
    }

    pub fn record(&self, event: Event<'_>) {
        self.write(&match event {
            Event::Started {
                task,
                activity,
                name,
            } => Entry::Started(task, activity, name.into()),
            Event::Step { task, step } => Entry::Step(task, step.into()),
            Event::Progress { task, progress } => {
                let mut last = self.last_progress.lock().expect("no holder panics");
                if last
                    .get(&task)
                    .is_some_and(|at| at.elapsed() < PROGRESS_INTERVAL)
                {
                    return;
                }
                last.insert(task, Instant::now());
                Entry::Progress(task, progress)
            }
            Event::Finished { task, succeeded } => Entry::Finished(task, succeeded),
            Event::Note(text) => Entry::Note(text.into()),
            Event::Ahead { .. }
            | Event::Settled(_)
            | Event::Ready(_)
            | Event::Reproduced(_)
            | Event::Submitted { .. } => return,
        });
    }

    pub fn end(&self, ending: Ending) {
        self.write(&Entry::Ended(ending));
    }

    /// Opens the file each time, since NFS shows a write to other hosts when it is closed.
    /// A build is not stopped for want of its journal.
    fn write(&self, entry: &Entry) {
        let line = serde_json::to_string(entry).unwrap_or_default() + "\n";
        if let Ok(mut file) = self.store.open_to_append(&self.path) {
            let _ = file.write_all(rstore_core::without_credentials(&line).as_bytes());
        }
    }
}

/// Reads a journal as it grows.
pub(super) struct Replay {
    path: PathBuf,
    read: u64,
    /// By the job's ID for it: our own ID, and its name.
    tasks: HashMap<TaskId, (TaskId, String)>,
    /// The latest step of a task that has not finished.
    pub doing: Option<String>,
    pub ending: Option<Ending>,
}

impl Replay {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            read: 0,
            tasks: HashMap::new(),
            doing: None,
            ending: None,
        }
    }

    pub fn catch_up(&mut self, listener: Listener<'_>) {
        let mut new = Vec::new();
        // What cannot be read now is read the next time.
        let _ = File::open(&self.path).and_then(|mut file| {
            file.seek(SeekFrom::Start(self.read))?;
            file.read_to_end(&mut new)
        });
        let lines = new.split_inclusive(|byte| *byte == b'\n');
        for line in lines.filter(|line| line.ends_with(b"\n")) {
            self.read += line.len() as u64;
            if let Ok(entry) = serde_json::from_slice(line) {
                self.replay(entry, listener);
            }
        }
    }

    /// Ends the tasks of a job that was killed.
    pub fn abandon(&mut self, listener: Listener<'_>) {
        self.doing = None;
        for (_, (task, _)) in self.tasks.drain() {
            listener(Event::Finished {
                task,
                succeeded: false,
            });
        }
    }

    fn replay(&mut self, entry: Entry, listener: Listener<'_>) -> Option<()> {
        match entry {
            Entry::Began => {
                self.ending = None;
                self.abandon(listener);
            }
            Entry::Started(theirs, activity, name) => {
                let task = TaskId::new();
                listener(Event::Started {
                    task,
                    activity,
                    name: &name,
                });
                self.tasks.insert(theirs, (task, name));
            }
            Entry::Step(theirs, step) => {
                let (task, name) = self.tasks.get(&theirs)?;
                self.doing = Some(format!("{name}: {step}"));
                listener(Event::Step {
                    task: *task,
                    step: &step,
                });
            }
            Entry::Progress(theirs, progress) => {
                let task = self.tasks.get(&theirs)?.0;
                listener(Event::Progress { task, progress });
            }
            Entry::Finished(theirs, succeeded) => {
                let task = self.tasks.remove(&theirs)?.0;
                self.doing = None;
                listener(Event::Finished { task, succeeded });
            }
            Entry::Note(text) => listener(Event::Note(&text)),
            Entry::Ended(ending) => self.ending = Some(ending),
        }
        Some(())
    }
}
