//! Files and Git revisions alike: by their pinned hash, or to find out what that is.

use std::fs::{self, File};
use std::io::BufWriter;
use std::io::Read;
use std::path::{Path, PathBuf};

use rstore_core::{Address, IoContext, Store, disk};
use rstore_derivations::{Download, LockedSource, Revision, Sha256, Upstream};

use super::git::{Commit, Packer};
use super::{Downloader, hash_of};
use crate::Activity;
use crate::error::{AnyError, Error, Result};
use crate::event::Task;

/// Runs `work` in a new folder beside the store's downloads.
fn in_scratch<T>(store: &Store, work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let downloads = store.layout().downloads();
    store.create_folder(&downloads)?;
    let scratch = store.roots().temporary_in(&downloads)?;
    store.create_private_folder(&scratch)?;
    let result = work(&scratch);
    disk::remove_tree(&scratch)?;
    result
}

/// Puts a file where `fetch` looks first.
fn keep(store: &Store, file: &Path, sha256: Sha256) -> Result<PathBuf> {
    let kept = store.layout().downloads().join(sha256.to_string());
    fs::rename(file, &kept).doing("write", &kept)?;
    Ok(kept)
}

impl Downloader<'_> {
    /// The file with the download's hash. That of a revision is a tar.
    pub(crate) fn fetch_download(
        &self,
        store: &Store,
        name: &str,
        download: &Download,
    ) -> Result<PathBuf> {
        let (urls, sha256) = (&download.urls, download.sha256);
        let Some(revision) = &download.git else {
            return self.fetch(store, name, urls, sha256);
        };
        let at_hand = store.layout().downloads().join(sha256.to_string());
        if (at_hand.exists() || !self.mirrors.folders.is_empty())
            && let Ok(file) = self.fetch(store, name, &[], sha256)
        {
            return Ok(file);
        }
        in_scratch(store, |scratch| {
            let (tar, commit) = self.pack(name, urls, revision, scratch)?;
            match hash_of(&tar).doing("read", &tar)? {
                found if found == sha256 => keep(store, &tar, sha256),
                found => Err(Error::Download {
                    name: name.to_owned(),
                    sha256,
                    attempts: vec![format!(
                        "{}: the files of commit {} have the SHA-256 {found}",
                        urls[0], commit.id
                    )],
                }),
            }
        })
    }

    /// Lends `work` the file, or the revision's folder.
    pub(crate) fn with_download<T>(
        &self,
        store: &Store,
        name: &str,
        download: &Download,
        work: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let file = self.fetch_download(store, name, download)?;
        let done = match download.git {
            None => work(&file),
            Some(_) => in_scratch(store, |scratch| {
                let tree = scratch.join(name);
                let unpacked = File::open(&file).and_then(|it| tar::Archive::new(it).unpack(&tree));
                unpacked.doing("unpack", &file)?;
                work(&tree)
            }),
        };
        // Another try would not take it either, and it may hold a secret key.
        if matches!(
            done,
            Ok(_) | Err(crate::Error::Store(rstore_core::Error::Unstorable { .. }))
        ) {
            disk::remove_tree(&file)?;
        }
        done
    }

    /// Takes whatever is there now. The file stays among the downloads, for the build.
    pub(crate) fn discover(
        &self,
        store: &Store,
        upstream: &Upstream,
    ) -> Result<(PathBuf, LockedSource)> {
        let (url, git) = (upstream.url(), upstream.git.as_ref());
        in_scratch(store, |scratch| {
            let (file, commit) = match git {
                None => (self.fetch_any(upstream, scratch)?, None),
                Some(revision) => {
                    let (tar, commit) = self.pack(&url, &upstream.urls, revision, scratch)?;
                    (tar, Some(commit))
                }
            };
            let sha256 = hash_of(&file).doing("read", &file)?;
            let found = LockedSource {
                url: url.clone(),
                rev: git.map(|git| git.rev().to_owned()),
                submodules: git.is_some_and(|git| git.submodules),
                branch: commit.as_ref().is_some_and(|commit| commit.is_branch),
                commit: commit.map(|commit| commit.id),
                sha256,
            };
            Ok((keep(store, &file, sha256)?, found))
        })
    }

    fn fetch_any(&self, upstream: &Upstream, scratch: &Path) -> Result<PathBuf> {
        let (file, mut attempts) = (scratch.join("file"), Vec::new());
        for url in &upstream.urls {
            match self.fetch_unpinned(url.expose(), &file)? {
                Ok(()) if is_page_for_archive(url, &file) => {
                    attempts.push(format!(
                        "{url}: it gives a web page, such as a login's, and no archive"
                    ));
                    disk::remove_tree(&file)?;
                }
                Ok(()) => return Ok(file),
                Err(more) => attempts.extend(more),
            }
        }
        let name = upstream.url();
        Err(Error::Upstream { name, attempts })
    }

    fn pack(
        &self,
        name: &str,
        urls: &[Address],
        revision: &Revision,
        scratch: &Path,
    ) -> Result<(PathBuf, Commit)> {
        let tar = scratch.join("tar");
        let file = disk::create_file(&tar, 0o644).doing("create", &tar)?;
        let mut packer = Packer {
            mirrors: self.mirrors,
            scratch,
            tar: tar::Builder::new(BufWriter::new(file)),
        };
        let packed = Task::run(self.listener, Activity::Download, name, |_| {
            let commit = packer.pack(urls, revision, Path::new(""))?;
            packer.tar.into_inner()?.into_inner()?;
            Ok::<_, AnyError>(commit)
        });
        let commit = packed.map_err(|error| Error::Upstream {
            name: format!("the revision {} of {name}", revision.rev()),
            attempts: vec![error.to_string()],
        })?;
        Ok((tar, commit))
    }
}

/// Its hash would be locked, and no update would replace it.
fn is_page_for_archive(url: &Address, file: &Path) -> bool {
    const ARCHIVES: [&str; 9] = [
        ".tar", ".gz", ".tgz", ".xz", ".bz2", ".zst", ".zip", ".rpm", ".deb",
    ];
    let mut head = Vec::new();
    let _ = std::fs::File::open(file).and_then(|it| it.take(256).read_to_end(&mut head));
    let head = String::from_utf8_lossy(&head).to_lowercase();
    let head = head.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    ARCHIVES.iter().any(|it| url.to_string().ends_with(it))
        && ["<!doctype html", "<html"]
            .iter()
            .any(|it| head.starts_with(it))
}
