//! The entry point: a store, a graph, and the settings to realise it with.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rstore_core::cache::Cache;
use rstore_core::{DerivationHash, ObjectId, Store, StoreName};
use rstore_derivations::Graph;

use crate::download::Downloader;
use crate::event::Listener;
use crate::execute::capacity::Capacity;
use crate::execute::whole::Compared;
use crate::{Error, Event, Mirrors};

#[derive(Default)]
pub struct Settings {
    /// Derivations at a time. By default, as many as there are cores.
    pub jobs: Option<NonZeroUsize>,
    /// Cores for all builds together. By default, all that this process may use.
    pub cores: Option<NonZeroUsize>,
    pub keep_going: bool,
    pub earlier: Earlier,
    /// Built again whatever is recorded, and then recorded in its place.
    pub replace: HashSet<DerivationHash>,
    pub compiler_cache: bool,
    /// Where work directories go, if not in the store.
    pub build_dir: Option<PathBuf>,
    pub socket_filter: bool,
    pub mirrors: Mirrors,
    /// Asked in order for whatever the store lacks.
    pub caches: Vec<Cache>,
    /// Set it to end the running builds, which can then be gone on with.
    pub stop: Arc<AtomicBool>,
}

/// What to do with the work directory of an unfinished build.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Earlier {
    /// Go on in it if the build is the very same.
    #[default]
    Continue,
    /// Also if only its unfinished phases have changed.
    Resume,
    /// Also replace any output that was edited by hand.
    Discard,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// Each derivation whose output is known and has passed its checks.
    pub outputs: HashMap<DerivationHash, ObjectId>,
    pub built: Vec<StoreName>,
    pub fetched: Vec<StoreName>,
    pub checked: Vec<StoreName>,
    pub errors: Vec<Error>,
}

pub struct Builder<'a> {
    pub(crate) store: &'a Store,
    pub(crate) graph: &'a Graph,
    pub(crate) settings: &'a Settings,
    pub(crate) listener: Listener<'a>,
    pub(crate) capacity: Capacity,
    pub(crate) downloader: Downloader<'a>,
    pub(crate) compared: Compared,
    pub(crate) jobs: usize,
    pub(crate) cancelled: AtomicBool,
}

impl<'a> Builder<'a> {
    pub fn new(
        store: &'a Store,
        graph: &'a Graph,
        settings: &'a Settings,
        listener: &'a (dyn Fn(Event<'_>) + Sync),
    ) -> Self {
        let cores = settings.cores.or(std::thread::available_parallelism().ok());
        let cores = cores.unwrap_or(NonZeroUsize::MIN);
        let jobs = settings.jobs.unwrap_or(cores);
        let limit = settings.cores.unwrap_or(cores.max(jobs));
        Self {
            store,
            graph,
            settings,
            listener,
            capacity: Capacity::new(cores.get(), limit.get()),
            downloader: Downloader::new(&settings.mirrors, listener),
            compared: Compared::default(),
            jobs: jobs.get(),
            cancelled: AtomicBool::new(false),
        }
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed) || self.settings.stop.load(Ordering::Relaxed)
    }

    pub(crate) fn note(&self, text: &str) {
        (self.listener)(Event::Note(text));
    }
}
