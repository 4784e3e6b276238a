//! Turns derivations into store objects: planning, downloads, sandboxed builds and checks.
//!
//! This crate prints nothing and reads no settings. It takes [`Settings`] and emits [`Event`]s.

mod cache;
mod conda;
mod download;
mod error;
mod event;
mod execute;
mod externals;
mod fetch;
mod flags;
pub mod fleet;
pub mod host;
pub mod init;
pub mod inspect;
mod job;
mod lock;
mod plan;
pub mod request;
mod sandbox;
mod settings;
pub mod site;
pub mod slurm;
mod targets;
mod trace;
pub mod trial;
mod version;

pub use cache::{CachePlace, caches_for_jobs, open_cache, usable_caches};
pub use conda::solve::Solver;
pub use download::Mirrors;
pub(crate) use error::quoted_lines;
pub use error::{Error, Failure};
pub use event::{Activity, Event, Progress, TaskId};
pub(crate) use execute::log::tail;
pub use execute::{Builder, Outcome};
pub use fetch::Fetcher;
pub use lock::{Addition, Draft, LockChange, Locker, Rebuilds};
pub use plan::{Action, Plan, Planned, Planner, Status, Task, Total, advice};
pub use settings::{Earlier, Settings};
pub use targets::{Target, TargetKind, Targets};
