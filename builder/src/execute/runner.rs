//! What making or checking any one derivation needs.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use rstore_core::{ObjectId, Store};
use rstore_derivations::Graph;

use super::capacity::Capacity;
use crate::event::Listener;
use crate::{Event, Fetcher, Planner, Settings};

pub(crate) struct Runner<'a> {
    pub store: &'a Store,
    pub graph: &'a Graph,
    pub settings: &'a Settings,
    pub listener: Listener<'a>,
    pub planner: Planner<'a>,
    pub fetcher: Fetcher<'a>,
    pub capacity: Capacity,
    /// Set after a failure, to stop the other builds.
    pub cancelled: AtomicBool,
    compared: Mutex<HashSet<ObjectId>>,
}

impl<'a> Runner<'a> {
    pub fn new(planner: Planner<'a>, listener: Listener<'a>) -> Self {
        let Planner {
            store,
            graph,
            settings,
        } = planner;
        let cores = settings.usable_cores();
        let limit = settings.cores.unwrap_or(cores.max(settings.usable_jobs()));
        Self {
            store,
            graph,
            settings,
            listener,
            planner,
            fetcher: Fetcher::new(store, settings, listener),
            capacity: Capacity::new(cores.get(), limit.get()),
            cancelled: AtomicBool::new(false),
            compared: Mutex::default(),
        }
    }

    /// The objects that this process has compared with their manifests.
    pub fn compared(&self) -> MutexGuard<'_, HashSet<ObjectId>> {
        self.compared.lock().expect("no holder panics")
    }

    pub fn is_stopping(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed) || self.settings.stop.load(Ordering::Relaxed)
    }

    /// Takes a lock, and says whom it waits for. `doing` is such as `building rocr`.
    pub fn alone(
        &self,
        lock: &str,
        doing: std::fmt::Arguments<'_>,
    ) -> rstore_core::Result<rstore_core::Lock> {
        let locks = self.store.locks();
        locks.lock(lock, || {
            let holder = locks.holder(lock);
            self.note(&format!(
                "waiting for another process that is {doing} ({holder})"
            ));
        })
    }

    pub fn note(&self, text: &str) {
        (self.listener)(Event::Note(text));
    }
}
