//! Bringing in what a store lacks: objects from caches, and downloads.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rstore_core::{DerivationHash, IoContext, ObjectId, Store, disk};
use rstore_derivations::{CondaPackage, Graph, Kind, Sha256};

use crate::cache::{cache_with, pull_from};
use crate::download::{CONDA_FORGE, Downloader, hash_of};
use crate::error::{Error, Result};
use crate::event::Listener;
use crate::{Event, Settings};

pub struct Fetcher<'a> {
    store: &'a Store,
    settings: &'a Settings,
    listener: Listener<'a>,
    pub(crate) downloader: Downloader<'a>,
}

impl<'a> Fetcher<'a> {
    pub fn new(
        store: &'a Store,
        settings: &'a Settings,
        listener: &'a (dyn Fn(Event<'_>) + Sync),
    ) -> Self {
        Self {
            store,
            settings,
            listener,
            downloader: Downloader::new(&settings.mirrors, listener),
        }
    }

    /// Takes objects by name, with their closures. Returns the bytes that came.
    pub fn pull_all(&self, objects: &[ObjectId]) -> Result<u64> {
        let caches = &self.settings.caches;
        if caches.is_empty() {
            return Err(Error::wrong_request(
                "there is no cache to pull from",
                "pass --from CACHE",
            ));
        }
        for id in objects {
            if !self.store.roots().hold(id)? && self.pull(id, &BTreeSet::new())?.is_none() {
                return Err(Error::failed(
                    format!("no cache has {id}"),
                    "push it from the store that built it",
                ));
            }
        }
        self.correct_records()?;
        Ok(caches.iter().map(|cache| cache.bytes_received()).sum())
    }

    /// Follows the caches where they have replaced an output that this store has on record.
    pub(crate) fn correct_records(&self) -> Result<()> {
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
            notes
                .iter()
                .for_each(|note| (self.listener)(Event::Note(note)));
        }
        Ok(())
    }

    /// Takes an object and its closure from the first cache that has it, in place of any of
    /// `damaged`. Returns the objects that came, or None if no cache has it.
    pub(crate) fn pull(
        &self,
        id: &ObjectId,
        damaged: &BTreeSet<ObjectId>,
    ) -> Result<Option<Vec<ObjectId>>> {
        let pull = |cache| pull_from(cache, self.store, id, damaged, self.listener);
        cache_with(self.settings, id)?.map(pull).transpose()
    }

    pub(crate) fn fetch_package(&self, package: &CondaPackage) -> Result<PathBuf> {
        let url = format!("{CONDA_FORGE}{}", package.file);
        self.downloader.fetch(
            self.store,
            package.file_name(),
            &[url.into()],
            package.sha256,
        )
    }

    /// Fills `folder` as a mirror: each file is named by its SHA-256. Returns the files.
    pub fn gather(
        &self,
        graph: &Graph,
        targets: &[DerivationHash],
        folder: &Path,
    ) -> Result<Vec<PathBuf>> {
        graph.admit(targets)?;
        disk::create_folders(folder, 0o755)?;
        let mut files = Vec::new();
        let mut keep = |pin: Sha256, fetch: &dyn Fn() -> Result<PathBuf>| -> Result<()> {
            let file = folder.join(pin.to_string());
            if !files.contains(&file) {
                if hash_of(&file).ok() != Some(pin) {
                    fs::copy(fetch()?, &file).doing("write", &file)?;
                }
                files.push(file);
            }
            Ok(())
        };
        for drv in graph.in_order(targets) {
            let name = graph[drv].name.as_str();
            match &graph[drv].kind {
                Kind::Download(file) => keep(file.sha256, &|| {
                    self.downloader.fetch_download(self.store, name, file)
                })?,
                Kind::Conda(packages) => packages
                    .iter()
                    .try_for_each(|p| keep(p.sha256, &|| self.fetch_package(p)))?,
                Kind::Source(_) | Kind::Build(_) => {}
            }
        }
        Ok(files)
    }
}

fn is_read_only(error: &rstore_core::Error) -> bool {
    let kinds = [ErrorKind::PermissionDenied, ErrorKind::ReadOnlyFilesystem];
    matches!(error, rstore_core::Error::Io { source, .. } if kinds.contains(&source.kind()))
}
