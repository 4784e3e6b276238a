//! Turns derivations into store objects: planning, downloads, sandboxed builds and checks.
//!
//! This crate prints nothing and reads no settings. It takes [`Settings`] and emits [`Event`]s.

mod builder;
mod cache;
mod capacity;
mod checks;
mod conda;
mod download;
mod error;
mod event;
mod execute;
mod externals;
pub mod fleet;
mod gather;
pub mod host;
mod job;
mod lock;
mod log;
mod memory;
mod phases;
mod plan;
mod repair;
mod repository;
mod sandbox;
mod script;
mod shell;
pub mod site;
pub mod slurm;
mod strict;
pub mod trial;
mod whole;
mod work;

pub use builder::{Builder, Earlier, Outcome, Settings};
pub use cache::{CachePlace, open_cache};
pub use conda::solve::Solver;
pub use download::Mirrors;
pub use error::{Error, Failure};
pub use event::{Activity, Event, Progress, TaskId};
pub use lock::{Addition, LockChange, Locker, Rebuilds};
#[doc(hidden)]
pub use log::{quoted_lines, tail};
pub use plan::{Action, Plan, Planned, Status, Task};
