//! The immutable, content-addressed store under rstore.
//!
//! No hash here depends on where a store is, and the files are the truth: SQLite only
//! indexes them. This crate starts no process, opens no socket and knows nothing of ROCm.

pub mod cache;
mod environment;
mod error;
mod format;
mod fs;
mod gc;
mod id;
mod image;
mod layout;
pub mod modules;
mod object;
mod profile;
mod records;
mod roots;
mod secrets;
mod store;
mod team;
mod upstream;

pub use environment::{Environment, Setting, is_variable_name, keeps_empty_entry};
pub use error::{Advice, Error, IoContext, Result};
pub use fs::disk;
pub use fs::limited::Limited;
pub use fs::lock::Lock;
pub use gc::{
    Collection, GenerationSize, Policy, ProfileSize, Root, RootKind, Share, Space, Survey,
};
pub use id::cbor;
pub use id::hash::{BuildKey, CheckKey, ContentHash, DerivationHash};
pub use id::name::{ObjectId, StoreName, TreePath};
pub use image::Image;
pub use layout::Layout;
pub use object::manifest::Manifest;
pub use object::memory_tree::MemoryTree;
pub use object::relocate::LOGICAL_STORE;
pub use object::verify::{Damage, DamageKind};
pub use profile::{Generation, GivenOptions, LockedProfile, Member, Profile, Recipe, Released};
pub use records::makers::{Maker, user_name};
pub use records::marks::Mark;
pub use records::read_json;
pub use records::{ObjectRecord, Provenance, Realisation, Usage, now};
pub use roots::{Claim, Shell, SlurmJob};
pub use secrets::address::{Address, without_credentials};
pub use store::Store;
pub use upstream::{Borrower, Loan, Standing};
