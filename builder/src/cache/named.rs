//! The caches that a command names, here and in its jobs.

use std::path::PathBuf;

use rstore_core::Address;

use super::CachePlace;
use crate::error::Result;
use crate::flags::path_flag;

/// Brings a job the whole of each `--from`, since all users can read its command line.
const WHOLE_ADDRESSES: &str = "RSTORE_JOB_CACHES";

/// The flags that name these caches and keys on another host, and the variable that goes with them.
pub fn caches_for_jobs(
    from: &[Address],
    keys: &[PathBuf],
) -> Result<(Vec<String>, (&'static str, String))> {
    let caches = from.iter().map(|address| match CachePlace::of(address)? {
        CachePlace::Folder(path) => path_flag("from", path),
        _ => Ok(format!("--from={address}")),
    });
    let flags = caches.chain(keys.iter().map(|file| path_flag("trust", file)));
    let secret = from.iter().filter(|it| it.has_credentials());
    let whole: serde_json::Value = secret.map(Address::expose).collect();
    Ok((
        flags.collect::<Result<_>>()?,
        (WHOLE_ADDRESSES, whole.to_string()),
    ))
}

/// Each with its credentials, where a job was given those apart. Offline, only the folders.
pub fn usable_caches<'a>(
    named: impl Iterator<Item = &'a Address>,
    offline: bool,
) -> Result<Vec<Address>> {
    let whole = std::env::var(WHOLE_ADDRESSES).unwrap_or_default();
    let whole: Vec<Address> = serde_json::from_str(&whole).unwrap_or_default();
    let mut usable = Vec::new();
    for address in named {
        let found = whole.iter().find(|it| it.to_string() == address.expose());
        let address = found.unwrap_or(address);
        if !offline || matches!(CachePlace::of(address)?, CachePlace::Folder(_)) {
            usable.push(address.clone());
        }
    }
    Ok(usable)
}
