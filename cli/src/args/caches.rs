//! The flags that name caches and keys, on top of the site's settings.

use std::path::PathBuf;

use rstore_builder::fleet::Offered;
use rstore_core::cache::{Cache, PublicKey};
use rstore_core::{Address, ObjectId, StoreName};

use crate::error::{CommandError, Result};
use crate::notes::note;
use crate::settings::context::Context;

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

    /// The same flags for an rstore on another host, and the variable that it needs with them.
    pub fn for_jobs(&self) -> Result<(Vec<String>, (&'static str, String))> {
        Ok(rstore_builder::caches_for_jobs(
            &self.from,
            &self.trust.trust,
        )?)
    }

    pub fn open(&self, context: &Context, offline: bool) -> Result<Vec<Cache>> {
        let named = self.from.iter().chain(&context.config.caches);
        let usable = rstore_builder::usable_caches(named, offline)?.into_iter();
        usable
            .map(|address| open_cache(&address, self.trust.keys(context)?))
            .collect()
    }
}
