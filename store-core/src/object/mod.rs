//! Objects in a store: publishing, sharing their files, and verifying.

pub(crate) mod index;
pub(crate) mod keys;
pub(crate) mod memory_tree;
pub(crate) mod publish;
pub(crate) mod twin;
pub(crate) mod verify;
pub(crate) mod why;
