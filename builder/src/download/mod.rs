//! Downloads, which are trusted for their pinned hash and not for where they came from.

mod apt;
mod git;
pub(crate) mod http;
mod mirrors;
pub(crate) mod retry;
mod upstream;

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rstore_core::{Address, IoContext, Store, disk};
use rstore_derivations::Sha256;
use sha2::Digest;

use crate::Activity;
use crate::error::{Error, Result};
use crate::event::{Listener, Task};
pub use mirrors::Mirrors;
use mirrors::Place;
pub(crate) use mirrors::{CONDA_FORGE, conda_forge};
pub(crate) use retry::{Miss, patiently};

/// A place that asks for a longer wait goes to the end of the list.
const SHORT_WAIT: Duration = Duration::from_secs(10);

pub(crate) struct Downloader<'a> {
    mirrors: &'a Mirrors,
    listener: Listener<'a>,
    client: OnceLock<Result<reqwest::blocking::Client, String>>,
}

impl<'a> Downloader<'a> {
    pub fn new(mirrors: &'a Mirrors, listener: Listener<'a>) -> Self {
        Self {
            mirrors,
            listener,
            client: OnceLock::new(),
        }
    }

    /// The file with this hash among the store's downloads, fetched if need be.
    pub fn fetch(
        &self,
        store: &Store,
        name: &str,
        urls: &[Address],
        sha256: Sha256,
    ) -> Result<PathBuf> {
        let folder = store.layout().downloads();
        let file = folder.join(sha256.to_string());
        let _alone = store.locks().lock(&format!("download {sha256}"), || ())?;
        if hash_of(&file).is_ok_and(|found| found == sha256) {
            return Ok(file);
        }
        store.create_folder(&folder)?;
        let partial = take_over_parts(store, sha256)?;
        let places = self.mirrors.places(urls, Some(sha256));
        self.fetch_first(name, places, &partial, Some(sha256))?
            .map_err(|attempts| Error::Download {
                name: name.to_owned(),
                sha256,
                attempts,
            })?;
        fs::rename(&partial, &file).doing("write", &file)?;
        Ok(file)
    }

    /// Fetches a file that changes, and so has no pin. The inner error lists what was tried.
    pub fn fetch_unpinned(&self, url: &str, to: &Path) -> Result<Result<(), Vec<String>>> {
        let url = Address::from(url);
        self.fetch_first(
            url.to_string().rsplit('/').next().unwrap_or_default(),
            self.mirrors.places(&[url], None),
            to,
            None,
        )
    }

    fn fetch_first(
        &self,
        name: &str,
        places: Vec<Place>,
        to: &Path,
        pin: Option<Sha256>,
    ) -> Result<Result<(), Vec<String>>> {
        let result = Task::run(self.listener, Activity::Download, name, |task| {
            let mut attempts = Vec::new();
            let mut places: VecDeque<(Place, Option<Instant>)> =
                places.into_iter().map(|place| (place, None)).collect();
            while let Some((place, free_at)) = places.pop_front() {
                if let Some(free_at) = free_at {
                    task.step(&format!("waiting for {place}, as it asks"));
                    std::thread::sleep(free_at.saturating_duration_since(Instant::now()));
                }
                let has_others = places.iter().any(|(_, free_at)| free_at.is_none());
                match self.fetch_checked(&place, to, pin, has_others, task) {
                    Ok(()) => return Ok(()),
                    Err(Miss::Busy(_, wait)) => {
                        places.push_back((place, Some(Instant::now() + wait)))
                    }
                    Err(miss) => {
                        attempts.push(format!("{place}: {}", miss.into_reason().map_err(Err)?))
                    }
                }
            }
            Err(Ok(attempts))
        });
        match result {
            Ok(()) => Ok(Ok(())),
            Err(attempts) => Ok(Err(attempts?)),
        }
    }

    /// What is already in a pinned file is gone on from.
    fn fetch_checked(
        &self,
        place: &Place,
        to: &Path,
        pin: Option<Sha256>,
        has_others: bool,
        task: &Task<'_>,
    ) -> Result<(), Miss> {
        loop {
            let had_part = matches!(place, Place::Web(_)) && to.exists();
            self.fetch_patiently(place, to, pin.is_some(), has_others, task)?;
            let Some(pin) = pin else { return Ok(()) };
            let Some(found) = disk::if_present(hash_of(to)).doing("read", to)? else {
                // Another host has taken it over.
                continue;
            };
            if found == pin {
                return Ok(());
            }
            disk::remove_tree(to)?;
            // Otherwise the part may be to blame, and not this place.
            if !had_part {
                return Err(Miss::Final(format!(
                    "the file there has the SHA-256 {found}"
                )));
            }
        }
    }

    /// Gives `Miss::Busy` only if there are others to try meanwhile.
    fn fetch_patiently(
        &self,
        place: &Place,
        to: &Path,
        is_pinned: bool,
        has_others: bool,
        task: &Task<'_>,
    ) -> Result<(), Miss> {
        let mut transfer = http::Transfer {
            to,
            is_pinned,
            version: None,
            most: 0,
        };
        let mut attempt = || match place {
            Place::File(path) => File::open(path)
                .map_err(|error| Miss::Final(error.to_string()))
                .and_then(|file| http::save(file, 0, None, to, task)),
            Place::Web(url) => {
                let client = self.client.get_or_init(http::client).as_ref();
                transfer.get(client.map_err(|why| Miss::Final(why.clone()))?, url, task)
            }
            Place::Apt(url) => {
                disk::remove_tree(to)?;
                apt::get(url, to, task)
            }
            Place::Nowhere(_, why) => Err(Miss::Final((*why).to_owned())),
        };
        let is_long = |wait: Duration| (SHORT_WAIT..=retry::MAX_WAIT).contains(&wait);
        patiently(&|note| task.step(&note), || match attempt() {
            Err(Miss::Busy(why, wait)) if has_others && is_long(wait) => {
                Ok(Err(Miss::Busy(why, wait)))
            }
            other => other.map(Ok),
        })?
    }
}

/// A new file to download into, which starts with the most that an earlier run got. That is copied,
/// since where locks cover one host its writer may be alive.
fn take_over_parts(store: &Store, sha256: Sha256) -> Result<PathBuf> {
    let (folder, start) = (store.layout().downloads(), format!("{sha256}.part"));
    // This name also tells a collection that the folder is in use.
    let unique = store.roots().temporary_in(Path::new(""))?;
    let own = folder.join(format!("{start}{}", unique.display()));
    let names = disk::names_in(&folder)?.into_iter();
    let parts = names.filter(|name| name.starts_with(&start));
    let parts: Vec<PathBuf> = parts.map(|name| folder.join(name)).collect();
    let size = |part: &&PathBuf| part.metadata().map_or(0, |it| it.len());
    if let Some(largest) = parts.iter().max_by_key(size) {
        disk::if_present(fs::copy(largest, &own)).doing("write", &own)?;
    }
    parts.iter().try_for_each(|part| disk::remove_tree(part))?;
    Ok(own)
}

pub(crate) fn hash_of(path: &Path) -> io::Result<Sha256> {
    let mut file = File::open(path)?;
    let mut hasher = sha2::Sha256::new();
    let mut block = vec![0; 256 << 10];
    loop {
        match file.read(&mut block)? {
            0 => return Ok(Sha256(hasher.finalize().into())),
            count => hasher.update(&block[..count]),
        }
    }
}
