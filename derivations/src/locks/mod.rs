//! The files that `rstore lock` writes.

mod conda;
mod pins;
mod repository;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use conda::environment;
pub use conda::{CondaLock, LockRequest};
pub(crate) use pins::LOCK;
pub use pins::{LockedSource, Pin, Pins, Upstream};
pub use repository::{LockedPackage, Repository, RepositoryLock, RepositoryRequest};

pub(crate) fn to_text(lock: &impl Serialize) -> String {
    let body = toml::to_string_pretty(lock).expect("a lock holds only text");
    format!("# Written by `rstore lock`.\n{body}")
}

/// The error is one line, which quotes nothing.
pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        format!("line {line}: {}", error.message())
    })
}

/// Whether a later rstore wrote this lock, in a format beyond `version`.
fn is_later(text: &str, version: u32) -> bool {
    #[derive(serde::Deserialize)]
    struct Head {
        version: u32,
    }
    parse(text).is_ok_and(|head: Head| head.version > version)
}
