//! The immutable, content-addressed store under rstore.
//!
//! No hash here depends on where a store is, and the files are the truth: SQLite only
//! indexes them. This crate starts no process and opens no socket. Of ROCm it knows only what
//! the first rstore's generations and modules take for granted.

pub mod cache;
mod environment;
mod error;
mod format;
mod fs;
mod gc;
mod held;
mod id;
mod image;
mod layout;
mod locks;
pub mod modules;
mod object;
mod profile;
mod records;
mod roots;
mod secrets;
mod store;
mod team;
mod tree;
mod upstream;

pub use environment::{
    Environment, Setting, ShellSyntax, is_variable_name, keeps_empty_entry, shell_line,
};
pub use error::{Advice, Error, IoContext, Result};
pub use fs::clock::now;
pub use fs::disk;
pub use fs::limited::Limited;
pub use fs::read::read_json;
pub use gc::{
    Collection, Collector, GenerationSize, Policy, ProfileSize, Root, RootKind, Share, Space,
    Survey,
};
pub use id::Malformed;
pub use id::cbor;
pub use id::hash::{BuildKey, CheckKey, ContentHash, DerivationHash};
pub use id::name::{LOGICAL_STORE, ObjectId, StoreName, TreePath};
pub use image::Image;
pub use layout::Layout;
pub use locks::{Lock, Locks};
pub use object::index::Index;
pub use object::memory_tree::MemoryTree;
pub use object::publish::Publisher;
pub use object::verify::{Damage, DamageKind, Verifier};
pub use profile::{Generation, GivenOptions, LockedProfile, Member, Profile, Recipe, Released};
pub use records::makers::{Maker, user_name};
pub use records::marks::Mark;
pub use records::{Provenance, Realisation, Records, Usage};
pub use roots::{Borrower, Claim, Roots, Shell, SlurmJob};
pub use secrets::address::{Address, holds_credentials, without_credentials};
pub use store::Store;
pub use tree::manifest::Manifest;
pub use tree::record::ObjectRecord;
pub use upstream::{Borrowing, Loan, Standing};
