//! Derivations, gfx targets, and the Starlark recipes that make them.
//!
//! Nothing here builds or downloads. What rstore knows of ROCm's components is in the
//! recipes, which are embedded from `recipes/`.

mod builtins;
mod conda;
mod conventions;
mod derivation;
mod description;
mod error;
mod evaluate;
mod freeze;
mod gfx;
mod gfx_table;
mod graph;
mod nesting;
mod options;
mod parse;
mod recipe_file;
mod repository;
mod sbom;
mod sha256;
mod source;
mod template;

pub use conda::{CondaLock, CondaPackage, LockRequest};
pub use conventions::Conventions;
pub use derivation::{Build, Derivation, Download, Kind, Phase, Resources, Shell};
pub use description::Description;
pub use error::{Error, did_you_mean};
pub use evaluate::{Recipes, evaluate};
pub use gfx::GfxSet;
pub use graph::Graph;
pub use options::{OptionValue, Options};
pub use recipe_file::Origin;
#[doc(hidden)]
pub use repository::{LockedPackage, Repository, RepositoryLock, RepositoryRequest};
pub use sha256::Sha256;
pub use source::Source;
pub use template::Template;
