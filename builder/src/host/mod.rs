//! This machine: what it has, and what is wrong with it.

mod diagnosis;
mod facts;
pub(crate) mod memory;

pub use diagnosis::{Examination, Finding};
pub(crate) use facts::has_hidden_gpus;
pub use facts::{driver, gpus, name, processor, system};
