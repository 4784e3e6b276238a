//! The flags that name caches and keys, on top of the site's settings.

use std::path::PathBuf;

use rstore_builder::CachePlace;
use rstore_builder::fleet::Offered;
use rstore_builder::slurm::path_flag;
use rstore_core::cache::{Cache, PublicKey};
use rstore_core::{Address, ObjectId, StoreName};

use crate::error::{CommandError, Result};
use crate::notes::note;
use crate::settings::context::Context;

/// Brings a job the whole of each `--from`, since all users can read its command line.
const WHOLE_ADDRESSES: &str = "RSTORE_JOB_CACHES";

#[derive(clap::Args, Default)]
pub struct TrustFlags {
    /// Accept what this key signed
    #[arg(long, value_name = "PUBLIC_KEY_FILE")]
    trust: Vec<PathBuf>,
}

#[derive(clap::Args, Default)]
pub struct CacheFlags {
    /// Take what this cache has: a folder or a URL
    #[arg(long, value_name = "CACHE")]
    from: Vec<Address>,
    #[command(flatten)]
    trust: TrustFlags,
}

pub fn open_cache(address: &Address, trusted: Vec<PublicKey>) -> Result<Cache> {
    Ok(rstore_builder::open_cache(address, trusted, note)?)
}

/// `HASH-NAME`, or a path that ends in one.
pub fn object_in_any_store(typed: &str) -> Result<ObjectId, rstore_core::Malformed> {
    let name = typed.trim_end_matches('/').rsplit('/').next();
    name.unwrap_or_default().parse()
}

impl TrustFlags {
    pub fn keys(&self, context: &Context) -> Result<Vec<PublicKey>> {
        let settled = context
            .config
            .trust
            .iter()
            .map(|file| context.root.join(file));
        let files: Vec<PathBuf> = self.trust.iter().cloned().chain(settled).collect();
        if files.is_empty() {
            return Err(CommandError::wrong_request(
                "no key is trusted, so nothing could be accepted",
            )
            .hint("pass --trust NAME.public, or set `trust` in the store's config.toml"));
        }
        files
            .iter()
            .map(|file| Ok(PublicKey::read(file)?))
            .collect()
    }
}

impl CacheFlags {
    pub fn release(&self, context: &Context, name: &StoreName) -> Result<Offered> {
        Ok(Offered::latest(self.open(context, false)?, name)?)
    }

    /// The same flags, for an rstore on another host. It needs `variable_for_jobs` too.
    pub fn for_jobs(&self) -> Result<Vec<String>> {
        let from = self
            .from
            .iter()
            .map(|address| match CachePlace::of(address)? {
                CachePlace::Folder(path) => path_flag("from", path),
                _ => Ok(format!("--from={address}")),
            });
        let trust = self.trust.trust.iter().map(|file| path_flag("trust", file));
        Ok(from.chain(trust).collect::<Result<_, _>>()?)
    }

    pub fn variable_for_jobs(&self) -> (&'static str, String) {
        let secret = self.from.iter().filter(|it| it.has_credentials());
        let whole: serde_json::Value = secret.map(Address::expose).collect();
        (WHOLE_ADDRESSES, whole.to_string())
    }

    pub fn open(&self, context: &Context, offline: bool) -> Result<Vec<Cache>> {
        let whole = std::env::var(WHOLE_ADDRESSES).unwrap_or_default();
        let whole: Vec<Address> = serde_json::from_str(&whole).unwrap_or_default();
        let mut caches = Vec::new();
        for address in self.from.iter().chain(&context.config.caches) {
            let found = whole.iter().find(|it| it.to_string() == address.expose());
            let address = found.unwrap_or(address);
            if !offline || matches!(CachePlace::of(address)?, CachePlace::Folder(_)) {
                caches.push(open_cache(address, self.trust.keys(context)?)?);
            }
        }
        Ok(caches)
    }
}
