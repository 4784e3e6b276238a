//! What recipes make: derivations, their texts and sources, and the graph of them.

pub(crate) mod conventions;
pub(crate) mod derivation;
pub(crate) mod description;
pub(crate) mod fetched;
pub(crate) mod graph;
pub(crate) mod sbom;
pub(crate) mod sha256;
pub(crate) mod source;
pub(crate) mod template;
