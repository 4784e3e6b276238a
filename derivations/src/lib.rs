//! Derivations, gfx targets, and the Starlark recipes that make them.
//!
//! Nothing here builds or downloads. What rstore knows of ROCm's components is in the
//! recipes, which are embedded from `recipes/`.

mod collection;
mod conventions;
mod derivation;
mod description;
mod engine;
mod error;
mod eval;
mod external;
mod gfx;
mod gfx_table;
mod graph;
mod locks;
mod project;
mod sbom;
mod secrets;
mod sha256;
mod source;
mod template;

pub use collection::{Collection, Entry, ROCM};
pub use conventions::Conventions;
pub use derivation::{Build, Derivation, Download, Kind, Phase, Resources, Shell};
pub use description::Description;
pub use engine::Engine;
pub use error::{Error, did_you_mean};
pub use eval::{Definition, Help, OptionValue, Options, Recipes, evaluate};
pub use external::{External, ExternalRecord, Standing};
pub use gfx::GfxSet;
pub use graph::Graph;
pub use locks::{
    CondaLock, CondaPackage, LockRequest, LockedPackage, LockedSource, Pin, Pins, Repository,
    RepositoryLock, RepositoryRequest, Revision, Upstream,
};
pub use project::{Origin, Project, Saved};
pub use sha256::Sha256;
pub use source::Source;
pub use template::Template;
