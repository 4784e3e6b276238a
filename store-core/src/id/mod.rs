//! The names and hashes of things, and the encoding that the hashes are taken of.

pub mod cbor;
pub(crate) mod hash;
pub(crate) mod name;

/// Text that is not the name or hash that it should be.
#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not a valid {what}")]
pub struct Malformed {
    pub(crate) what: &'static str,
    pub(crate) text: String,
    pub(crate) rule: &'static str,
}
