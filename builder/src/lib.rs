//! Turns derivations into store objects: planning, downloads, sandboxed builds and checks.
//!
//! This crate prints nothing and reads no settings. It takes [`Settings`] and emits [`Event`]s.

mod builder;
mod cache;
mod conda;
mod download;
mod error;
mod event;
mod execute;
mod externals;
pub mod fleet;
pub mod host;
mod job;
mod lock;
mod plan;
mod sandbox;
pub mod site;
pub mod slurm;
pub mod trial;

pub use builder::{Builder, Earlier, Outcome, Settings};
pub use cache::{CachePlace, open_cache};
pub use conda::solve::Solver;
pub use download::Mirrors;
pub use error::{Error, Failure};
pub use event::{Activity, Event, Progress, TaskId};
pub use execute::log::{quoted_lines, tail};
pub use lock::{Addition, LockChange, Locker, Rebuilds};
pub use plan::{Action, Plan, Planned, Status, Task};
