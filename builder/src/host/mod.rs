//! This machine: what it has, and what is wrong with it.

mod diagnosis;
mod drivers;
mod facts;
mod fitness;
mod gpu;
mod lmod;
mod loaded;
pub(crate) mod memory;

pub use diagnosis::{Examination, Finding};
pub use facts::{driver, gpus, group_named, name, native_gfx, processor, system};
pub(crate) use facts::{has_hidden_gpus, machine};
pub(crate) use fitness::Fit;
pub use lmod::announce;
pub(crate) use loaded::loaded_generation;
pub use loaded::loaded_stores;
