//! Reaching caches, and asking them for what a build would otherwise make.

mod s3;
mod web;

use std::collections::BTreeSet;

use reqwest::Url;
use rstore_core::cache::{Cache, Folder, PublicKey, Transport};
use rstore_core::{BuildKey, CheckKey, IoContext, ObjectId};

use crate::download::{http, without_credentials};
use crate::error::Result;
use crate::event::Task;
use crate::{Activity, Builder, Progress};

/// It cannot pass for "absent", since an expired credential would then cost hours of building.
const FORBIDDEN: &str = "a bucket also says so of a missing file, unless it allows s3:ListBucket";

/// `place` is a folder or a URL.
pub fn open_cache(place: &str, trusted: Vec<PublicKey>) -> Result<Cache> {
    let (name, transport): (String, Box<dyn Transport>) =
        match Url::parse(place).ok().filter(|_| place.contains("://")) {
            None => (place.to_owned(), Box::new(Folder::new(place))),
            Some(url) => {
                let name = without_credentials(&url).to_string();
                let transport: Box<dyn Transport> = match url.scheme() {
                    "file" => Box::new(Folder::new(url.to_file_path().unwrap_or_default())),
                    "http" | "https" => {
                        let client = http::client()
                            .map_err(std::io::Error::other)
                            .doing("reach", &name)?;
                        Box::new(web::Web { client, base: url })
                    }
                    "s3" => Box::new(s3::S3::new(&url).doing("reach", &name)?),
                    _ => {
                        let rule = "a cache is a folder, or an http://, https:// or s3:// URL";
                        return Err(rstore_core::Error::Invalid {
                            what: "cache",
                            text: name,
                            rule,
                        }
                        .into());
                    }
                };
                (name, transport)
            }
        };
    Ok(Cache::open(
        name.trim_end_matches('/').to_owned(),
        transport,
        trusted,
    ))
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
        let Some(cache) = self.cache_with(id)? else {
            return Ok(None);
        };
        Task::run(
            self.listener,
            Activity::Download,
            id.name.as_str(),
            |task| {
                let progress = |done: u64, total: u64| {
                    task.progress(Progress::Bytes {
                        done,
                        total: Some(total),
                    })
                };
                Ok(Some(cache.pull(
                    self.store,
                    std::slice::from_ref(id),
                    damaged,
                    &progress,
                )?))
            },
        )
    }
}
