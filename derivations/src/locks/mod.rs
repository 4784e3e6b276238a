//! The files that `rstore lock` writes.

mod conda;
mod key;
mod pins;
mod repository;

use serde::Serialize;

pub(crate) use crate::toml_file::parse;
pub(crate) use conda::environment;
pub use conda::{CondaLock, LockRequest};
pub use key::PinnedKey;
pub(crate) use pins::LOCK;
pub use pins::{LockedSource, Pin, Pins, Upstream};
pub use repository::{LockedPackage, Repository, RepositoryLock, RepositoryRequest};

pub(crate) fn to_text(lock: &impl Serialize) -> String {
    let body = toml::to_string_pretty(lock).expect("a lock holds only text");
    format!("# Written by `rstore lock`.\n{body}")
}

/// Whether a later rstore wrote this lock, in a format beyond `version`.
fn is_later(text: &str, version: u32) -> bool {
    #[derive(serde::Deserialize)]
    struct Head {
        version: u32,
    }
    parse(text).is_ok_and(|head: Head| head.version > version)
}
