//! An object's life: listing, sealing, relocating, publishing and verifying.

pub(crate) mod checksummed;
pub(crate) mod content;
pub(crate) mod index;
pub(crate) mod keys;
pub(crate) mod manifest;
pub(crate) mod memory_tree;
pub(crate) mod publish;
pub(crate) mod record;
pub(crate) mod relocate;
pub(crate) mod scan;
pub(crate) mod seal;
pub(crate) mod skeleton;
pub(crate) mod twin;
pub(crate) mod verify;
pub(crate) mod why;
