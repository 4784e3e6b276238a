//! What a caller chooses about building.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use rstore_core::DerivationHash;
use rstore_core::cache::Cache;

use crate::Mirrors;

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

impl Settings {
    pub(crate) fn usable_cores(&self) -> NonZeroUsize {
        // Finding it reads several files, and a forecast asks for each build.
        static OF_PROCESS: LazyLock<NonZeroUsize> =
            LazyLock::new(|| std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN));
        self.cores.unwrap_or_else(|| *OF_PROCESS)
    }

    pub(crate) fn usable_jobs(&self) -> NonZeroUsize {
        self.jobs.unwrap_or_else(|| self.usable_cores())
    }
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
