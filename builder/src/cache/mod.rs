//! Reaching caches, and asking them for what a build would otherwise make.

mod aws;
mod named;
mod place;
mod s3;
mod web;

use std::collections::BTreeSet;

use rstore_core::cache::{Cache, Folder, PublicKey, Transport};
use rstore_core::{Address, IoContext, ObjectId, Store};

use crate::download::http;
use crate::error::Result;
use crate::event::{Listener, Task};
use crate::{Activity, Progress, Settings};
pub use named::{caches_for_jobs, usable_caches};
pub use place::CachePlace;

/// It cannot pass for "absent", since an expired credential would then cost hours of building.
const FORBIDDEN: &str = "a bucket also says so of a missing file, unless it allows s3:ListBucket";

/// `notes` is told of waits, and of what was passed over.
pub fn open_cache(address: &Address, trusted: Vec<PublicKey>, notes: fn(String)) -> Result<Cache> {
    let name = address.to_string().trim_end_matches('/').to_owned();
    let transport: Box<dyn Transport> = match CachePlace::of(address)? {
        CachePlace::Folder(path) => Box::new(Folder::new(path)),
        CachePlace::Web(base) => {
            let client = http::client().map_err(std::io::Error::other);
            let client = client.doing("reach", &name)?;
            Box::new(web::Web {
                client,
                base,
                notes,
            })
        }
        CachePlace::Bucket(url) => Box::new(s3::S3::new(&url, notes).doing("reach", &name)?),
    };
    Ok(Cache::open(name, transport, trusted).telling(notes))
}

/// The first answer that any cache gives.
pub(crate) fn ask<'c, T>(
    settings: &'c Settings,
    question: impl Fn(&'c Cache) -> rstore_core::Result<Option<T>>,
) -> Result<Option<T>> {
    let mut answers = settings
        .caches
        .iter()
        .map(|cache| question(cache).transpose());
    Ok(answers.find_map(|answer| answer).transpose()?)
}

pub(crate) fn cache_with<'c>(settings: &'c Settings, id: &ObjectId) -> Result<Option<&'c Cache>> {
    ask(settings, |cache| Ok(cache.has(id)?.then_some(cache)))
}

pub(crate) fn pull_from(
    cache: &Cache,
    store: &Store,
    id: &ObjectId,
    damaged: &BTreeSet<ObjectId>,
    listener: Listener<'_>,
) -> Result<Vec<ObjectId>> {
    Task::run(listener, Activity::Download, id.name.as_str(), |task| {
        let progress = |done: u64, total: u64| {
            task.progress(Progress::Bytes {
                done,
                total: Some(total),
            })
        };
        Ok(cache.pull(store, std::slice::from_ref(id), damaged, &progress)?)
    })
}
