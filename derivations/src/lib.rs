//! Derivations, gfx targets, and the Starlark recipes that make them.
//!
//! Nothing here builds or downloads. What rstore knows of ROCm's components is in the
//! recipes, which are embedded from `recipes/`.

mod collection;
mod engine;
mod error;
mod eval;
mod external;
mod gfx;
mod locks;
mod model;
mod options;
mod project;
mod secrets;
mod toml_file;

pub use collection::{Collection, Entry, ROCM};
pub use engine::Engine;
pub use error::{Error, did_you_mean};
pub use eval::{Definition, Help, OptionValue, Recipes, evaluate};
pub use external::{External, ExternalRecord, Standing};
pub use gfx::GfxSet;
pub use locks::{
    CondaLock, LockRequest, LockedPackage, LockedSource, Pin, PinnedKey, Pins, Repository,
    RepositoryLock, RepositoryRequest, Upstream,
};
pub use model::conventions::Conventions;
pub use model::derivation::{Build, Derivation, Download, Kind, Phase, Resources, Shell};
pub use model::description::Description;
pub use model::fetched::{CondaPackage, Revision};
pub use model::graph::Graph;
pub use model::sha256::Sha256;
pub use model::source::Source;
pub use model::template::Template;
pub use options::Options;
pub use project::{Origin, Project, Saved};
