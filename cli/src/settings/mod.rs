//! Where a command's settings come from: the store's file, the environment and the last install.

pub mod config;
pub mod context;
pub mod kept_options;
