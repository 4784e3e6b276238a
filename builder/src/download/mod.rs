//! Downloads, which are trusted for their pinned hash and not for where they came from.

mod apt;
pub(crate) mod http;
mod mirrors;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use rstore_core::{Address, IoContext, Store, disk};
use rstore_derivations::Sha256;
use sha2::Digest;

use crate::Activity;
use crate::error::{Error, Result};
use crate::event::{Listener, Task};
pub use mirrors::Mirrors;
use mirrors::Place;
pub(crate) use mirrors::{CONDA_FORGE, conda_forge};

const TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Downloader<'a> {
    mirrors: &'a Mirrors,
    listener: Listener<'a>,
    client: OnceLock<Result<reqwest::blocking::Client, String>>,
}

/// Why one try gave no file.
pub(crate) enum Miss {
    /// Trying again may help.
    Passing(String),
    Final(String),
    /// The fault is at this end, so no other place would do better.
    Local(rstore_core::Error),
}

impl From<rstore_core::Error> for Miss {
    fn from(error: rstore_core::Error) -> Self {
        Self::Local(error)
    }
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
        let _alone = store.lock(&format!("download {sha256}"), || ())?;
        if hash_of(&file).is_ok_and(|found| found == sha256) {
            return Ok(file);
        }
        store.create_folder(&folder)?;
        let partial = store.temporary_in(&folder)?;
        let is_pinned = |file: &Path| match hash_of(file).doing("read", file)? {
            found if found == sha256 => Ok(()),
            found => Err(Miss::Final(format!(
                "the file there has the SHA-256 {found}"
            ))),
        };
        let fetched = self.fetch_first(
            name,
            self.mirrors.places(urls, Some(sha256)),
            &partial,
            is_pinned,
        );
        let placed = fetched.and_then(|attempts| match attempts {
            Ok(()) => Ok(fs::rename(&partial, &file).doing("write", &file)?),
            Err(attempts) => Err(Error::Download {
                name: name.to_owned(),
                sha256,
                attempts,
            }),
        });
        disk::remove_tree(&partial)?;
        placed.map(|()| file)
    }

    /// Fetches a file that changes, and so has no pin. The inner error lists what was tried.
    pub fn fetch_unpinned(&self, url: &str, to: &Path) -> Result<Result<(), Vec<String>>> {
        let url = Address::from(url);
        self.fetch_first(
            url.to_string().rsplit('/').next().unwrap_or_default(),
            self.mirrors.places(&[url], None),
            to,
            |_| Ok(()),
        )
    }

    fn fetch_first(
        &self,
        name: &str,
        places: Vec<Place>,
        to: &Path,
        accept: impl Fn(&Path) -> Result<(), Miss>,
    ) -> Result<Result<(), Vec<String>>> {
        let result = Task::run(self.listener, Activity::Download, name, |task| {
            let mut attempts = Vec::new();
            for place in places {
                match self
                    .fetch_patiently(&place, to, task)
                    .and_then(|()| accept(to))
                {
                    Ok(()) => return Ok(()),
                    Err(Miss::Local(error)) => return Err(Err(error)),
                    Err(Miss::Passing(why) | Miss::Final(why)) => {
                        attempts.push(format!("{place}: {why}"))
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

    fn fetch_patiently(&self, place: &Place, to: &Path, task: &Task<'_>) -> Result<(), Miss> {
        patiently(|| {
            disk::remove_tree(to)?;
            match place {
                Place::File(path) => File::open(path)
                    .map_err(|error| Miss::Final(error.to_string()))
                    .and_then(|file| http::save(file, None, to, task)),
                Place::Web(url) => {
                    let client = self.client.get_or_init(http::client).as_ref();
                    http::get(
                        client.map_err(|why| Miss::Final(why.clone()))?,
                        url,
                        to,
                        task,
                    )
                }
                Place::Apt(url) => apt::get(url, to, task),
                Place::Nowhere(_, why) => Err(Miss::Final((*why).to_owned())),
            }
        })
    }
}

/// Tries again after a passing fault, with growing pauses.
pub(crate) fn patiently<T>(mut attempt: impl FnMut() -> Result<T, Miss>) -> Result<T, Miss> {
    for earlier in 0..TRIES - 1 {
        match attempt() {
            Err(Miss::Passing(_)) => std::thread::sleep(FIRST_PAUSE * 3u32.pow(earlier)),
            other => return other,
        }
    }
    attempt()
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
