//! The names and hashes of things, and the encoding that the hashes are taken of.

pub mod cbor;
pub(crate) mod hash;
pub(crate) mod name;
