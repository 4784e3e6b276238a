//! Arguments that several commands share, and the requests that they become.

pub mod building;
pub mod caches;
pub mod fleet;
pub mod profile;
pub mod slurm;
pub mod target;
pub mod testing;
