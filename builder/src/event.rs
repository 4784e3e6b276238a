//! What a build tells its caller as it goes.

use crate::Total;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rstore_core::StoreName;
use rstore_derivations::Derivation;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskId(u64);

impl TaskId {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    Download,
    Unpack,
    Build,
    Check,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Progress {
    /// Ninja's count.
    Steps {
        done: u64,
        total: u64,
    },
    Bytes {
        done: u64,
        total: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Started {
        task: TaskId,
        activity: Activity,
        name: &'a str,
    },
    /// A phase or a check begins.
    Step {
        task: TaskId,
        step: &'a str,
    },
    Progress {
        task: TaskId,
        progress: Progress,
    },
    Finished {
        task: TaskId,
        succeeded: bool,
    },
    /// Before long work: what it comes to, and each build's time by its name.
    Ahead {
        total: Total,
        builds: &'a [(&'a str, Duration)],
    },
    /// A derivation needs no more work, whoever did it.
    Settled(&'a StoreName),
    /// A target is in the store, with its checks passed.
    Ready(&'a Derivation),
    /// A second build of it gave the same bytes.
    Reproduced(&'a Derivation),
    Submitted {
        job: &'a str,
        names: &'a [StoreName],
    },
    Note(&'a str),
}

pub(crate) type Listener<'a> = &'a (dyn Fn(Event<'_>) + Sync);

/// Reports one piece of work from its start to its end.
pub(crate) struct Task<'a> {
    id: TaskId,
    listener: Listener<'a>,
}

impl<'a> Task<'a> {
    pub fn run<T, E>(
        listener: Listener<'a>,
        activity: Activity,
        name: &str,
        work: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let task = TaskId::new();
        listener(Event::Started {
            task,
            activity,
            name,
        });
        let result = work(&Self { id: task, listener });
        listener(Event::Finished {
            task,
            succeeded: result.is_ok(),
        });
        result
    }

    pub fn step(&self, step: &str) {
        (self.listener)(Event::Step {
            task: self.id,
            step,
        });
    }

    pub fn progress(&self, progress: Progress) {
        (self.listener)(Event::Progress {
            task: self.id,
            progress,
        });
    }
}
