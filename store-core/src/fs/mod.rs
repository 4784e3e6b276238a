//! Files that survive a crash, on file systems whose locks and clocks may lie.

pub(crate) mod clock;
pub mod disk;
mod files;
pub(crate) mod flush;
pub(crate) mod limited;
pub(crate) mod lock;
pub(crate) mod read;
pub(crate) mod remove;
pub(crate) mod swap;
