//! Reaching caches, and asking them for what a build would otherwise make.

mod aws;
mod place;
mod s3;
mod web;

use std::collections::BTreeSet;
use std::io::ErrorKind;

use rstore_core::cache::{Cache, Folder, PublicKey, Transport};
use rstore_core::{Address, BuildKey, CheckKey, IoContext, ObjectId, Store};

use crate::download::http;
use crate::error::Result;
use crate::event::{Listener, Task};
use crate::job::Job;
use crate::{Activity, Builder, Progress};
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

fn is_read_only(error: &rstore_core::Error) -> bool {
    let kinds = [ErrorKind::PermissionDenied, ErrorKind::ReadOnlyFilesystem];
    matches!(error, rstore_core::Error::Io { source, .. } if kinds.contains(&source.kind()))
}

impl Builder<'_> {
    /// The first answer that any cache gives.
    fn ask<'c, T>(
        &'c self,
        question: impl Fn(&'c Cache) -> rstore_core::Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut answers = self
            .settings
            .caches
            .iter()
            .map(|cache| question(cache).transpose());
        Ok(answers.find_map(|answer| answer).transpose()?)
    }

    /// Follows the caches where they have replaced an output that this store has on record.
    pub fn correct_records(&self) -> Result<()> {
        for cache in &self.settings.caches {
            let notes = match cache.correct(self.store) {
                Ok(changed) => changed
                    .iter()
                    .map(|(old, new)| format!("a cache has replaced {old} by {new}"))
                    .collect(),
                // A reader of a shared store may still learn that there is nothing to do.
                Err(error) if is_read_only(&error) => vec![format!(
                    "a cache has replaced a build, and this store cannot follow: {error}"
                )],
                Err(error) => return Err(error.into()),
            };
            notes.iter().for_each(|note| self.note(note));
        }
        Ok(())
    }

    /// For a forecast: the recorded output as it will be after `correct_records`.
    pub(crate) fn corrected_output(&self, job: &Job<'_>) -> Result<Option<ObjectId>> {
        let corrected = |output| {
            let mut caches = self.settings.caches.iter();
            caches.try_fold(output, |output, cache| {
                cache.corrected(self.store, job.key, output)
            })
        };
        Ok(job
            .recorded_output(self.store)?
            .map(corrected)
            .transpose()?)
    }

    pub(crate) fn cached_output(&self, key: BuildKey) -> Result<Option<ObjectId>> {
        self.ask(|cache| cache.built(key))
    }

    pub(crate) fn cached_checks(&self, keys: &[CheckKey]) -> Result<bool> {
        Ok(self
            .ask(|cache| Ok(cache.passed(keys)?.then_some(())))?
            .is_some())
    }

    pub(crate) fn cache_with(&self, id: &ObjectId) -> Result<Option<&Cache>> {
        self.ask(|cache| Ok(cache.has(id)?.then_some(cache)))
    }

    /// Takes an object and its closure from the first cache that has it, in place of any of
    /// `damaged`. Returns the objects that came, or None if no cache has it.
    pub fn pull(
        &self,
        id: &ObjectId,
        damaged: &BTreeSet<ObjectId>,
    ) -> Result<Option<Vec<ObjectId>>> {
        let pull = |cache| pull_from(cache, self.store, id, damaged, self.listener);
        self.cache_with(id)?.map(pull).transpose()
    }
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
