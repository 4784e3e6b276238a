//! The file operations that other modules use.

pub use super::files::*;
pub use super::flush::flush_tree;
pub use super::remove::remove_tree;
