//! The immutable, content-addressed store under rstore.
//!
//! No hash here depends on where a store is, and the files are the truth: SQLite only
//! indexes them. This crate starts no process, opens no socket and knows nothing of ROCm.
//!
//! Items that are hidden from these docs are plumbing for rstore's other crates.

mod address;
pub mod cache;
#[doc(hidden)]
pub mod cbor;
mod checksummed;
mod clock;
mod content;
#[doc(hidden)]
pub mod disk;
mod environment;
mod error;
mod flush;
mod format;
mod gc;
mod hash;
mod image;
mod index;
mod layout;
mod limited;
mod lock;
mod makers;
mod manifest;
mod marks;
mod memory_tree;
pub mod modules;
mod name;
mod profile;
mod publish;
mod records;
mod relocate;
mod remove;
mod roots;
mod scan;
mod seal;
mod secret;
mod skeleton;
mod store;
mod swap;
mod team;
mod twin;
mod upstream;
mod verify;
mod why;

pub use address::{Address, without_credentials};
pub use environment::{Environment, Setting, is_variable_name, keeps_empty_entry};
pub use error::{Advice, Error, IoContext, Result};
pub use gc::{
    Collection, GenerationSize, Policy, ProfileSize, Root, RootKind, Share, Space, Survey,
};
pub use hash::{BuildKey, CheckKey, ContentHash, DerivationHash};
pub use image::Image;
pub use layout::Layout;
pub use limited::Limited;
pub use lock::Lock;
pub use makers::{Maker, user_name};
pub use manifest::Manifest;
pub use marks::Mark;
pub use memory_tree::MemoryTree;
pub use name::{ObjectId, StoreName, TreePath};
pub use profile::{Generation, GivenOptions, LockedProfile, Member, Profile, Recipe, Released};
#[doc(hidden)]
pub use records::read_json;
pub use records::{ObjectRecord, Provenance, Realisation, Usage, now};
pub use relocate::LOGICAL_STORE;
pub use roots::{Claim, Shell, SlurmJob};
pub use store::Store;
pub use upstream::{Borrower, Loan, Standing};
pub use verify::{Damage, DamageKind};
