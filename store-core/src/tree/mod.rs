//! A tree of files apart from any store: listing, hashing, sealing and relocating it.

pub(crate) mod checksummed;
pub(crate) mod content;
pub(crate) mod manifest;
pub(crate) mod record;
pub(crate) mod relocate;
pub(crate) mod scan;
pub(crate) mod seal;
pub(crate) mod skeleton;
