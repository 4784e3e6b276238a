//! Where a command's settings come from: its flags, the environment and the store's file.

pub mod config;
pub mod context;
