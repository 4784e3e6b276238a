//! Signed caches: what is in one, and moving closures in and out. How bytes travel is a
//! [`Transport`]'s business. Nothing is used before its signature and hashes are checked.

mod archive;
mod folder;
#[cfg(fuzzing)]
pub mod fuzz;
mod gc;
mod inventory;
mod key;
mod listing;
mod pack;
mod presence;
mod pull;
mod push;
mod record;
mod release;
mod replacement;
mod signed;
mod spool;
#[cfg(test)]
mod tests;

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

pub use crate::profile::prefix::{Prefix, Release};
use crate::{BuildKey, CheckKey, Error, IoContext, ObjectId, Result};
pub use archive::Archives;
pub use folder::Folder;
pub use gc::Retired;
pub use inventory::{Holdings, Listed};
pub use key::{PublicKey, SecretKey};
use record::Replacements;
use record::{Offer, Record};
use tracing::debug;

const FORMAT: &str = "format";
const VERSION: u32 = 1;

pub trait Transport: Send + Sync {
    /// As much of this range as the file has, or None if there is no such file.
    fn get(&self, file: &str, range: Range<u64>) -> io::Result<Option<Vec<u8>>>;

    /// Makes a file appear whole or not at all.
    fn put(&self, file: &str, bytes: Vec<u8>) -> io::Result<()>;

    /// The files in a folder, which may be missing.
    fn list(&self, folder: &str) -> io::Result<Vec<Stored>>;

    fn remove(&self, file: &str) -> io::Result<()>;

    /// Where a file can be read in place, which spares a pull its copy.
    fn path(&self, _file: &str) -> Option<PathBuf> {
        None
    }
}

pub struct Stored {
    pub name: String,
    pub size: u64,
    pub written: SystemTime,
}

pub struct Cache {
    /// For messages, so it holds no credential.
    name: String,
    transport: Box<dyn Transport>,
    trusted: Vec<PublicKey>,
    is_readable: OnceLock<()>,
    replacements: OnceLock<Replacements>,
    notes: Box<dyn Fn(String) + Send + Sync>,
    received: AtomicU64,
    sent: AtomicU64,
}

impl Cache {
    /// Asks nothing of it yet.
    pub fn open(name: String, transport: Box<dyn Transport>, trusted: Vec<PublicKey>) -> Self {
        Self {
            name,
            transport,
            trusted,
            is_readable: OnceLock::new(),
            replacements: OnceLock::new(),
            notes: Box::new(drop),
            received: 0.into(),
            sent: 0.into(),
        }
    }

    /// `notes` is told of waits, and of what was passed over.
    pub fn telling(mut self, notes: impl Fn(String) + Send + Sync + 'static) -> Self {
        self.notes = Box::new(notes);
        self
    }

    fn tell(&self, note: String) {
        (self.notes)(note);
    }

    pub fn bytes_received(&self) -> u64 {
        self.received.load(Ordering::Relaxed)
    }

    pub fn bytes_sent(&self) -> u64 {
        self.sent.load(Ordering::Relaxed)
    }

    /// What this key built. The cache need not have the object.
    pub fn built(&self, key: BuildKey) -> Result<Option<ObjectId>> {
        self.require()?;
        let record = self.read_record(&record::build_file(key), &self.trusted)?;
        let corrected = |output| match self.replacements().get(&key) {
            Some(replacement) => replacement.correct(output),
            None => output,
        };
        Ok(record.and_then(Record::output).map(corrected))
    }

    /// Whether all the checks of one derivation, in the order of their names, have passed.
    pub fn passed(&self, keys: &[CheckKey]) -> Result<bool> {
        self.require()?;
        Ok(self
            .read_record(&record::checks_file(keys), &self.trusted)?
            .is_some())
    }

    /// Its signature is checked when it is pulled.
    pub fn has(&self, id: &ObjectId) -> Result<bool> {
        self.require()?;
        Ok(self.get(&record::object_file(id), 0..1)?.is_some())
    }

    fn offer(&self, id: &ObjectId, trusted: &[PublicKey]) -> Result<Option<Box<Offer>>> {
        self.require()?;
        Ok(match self.read_record(&record::object_file(id), trusted)? {
            Some(Record::Object(offer)) => Some(offer),
            _ => None,
        })
    }

    /// A mistyped cache must not pass for an empty one, which would cost hours of building.
    fn require(&self) -> Result<()> {
        if self.is_readable.get().is_some() || self.exists()? {
            return Ok(());
        }
        Err(Error::NotThere {
            problem: format!("there is no cache at {}", self.name),
            hint: "check its name; `rstore push` makes one".to_owned(),
        })
    }

    fn exists(&self) -> Result<bool> {
        #[derive(serde::Deserialize)]
        struct Format {
            version: u32,
            /// Only a store has one.
            location: Option<PathBuf>,
        }

        let Some(text) = self.get(FORMAT, 0..4096)? else {
            return Ok(false);
        };
        let Format { version, location } =
            toml::from_slice(&text).map_err(|error| self.refuse(FORMAT, error.message()))?;
        if location.is_some() {
            return Err(Error::NotThere {
                problem: format!("{} is a store, and not a cache", self.name),
                hint: "`rstore push --to FOLDER` makes a cache of what a store holds".to_owned(),
            });
        }
        if version > VERSION {
            return Err(Error::NewerFormat {
                path: self.name.clone().into(),
                found: version,
                newest: VERSION,
            });
        }
        self.is_readable.get_or_init(|| ());
        Ok(true)
    }

    fn get(&self, file: &str, range: Range<u64>) -> Result<Option<Vec<u8>>> {
        debug!("get {}/{file}", self.name);
        let bytes = self
            .transport
            .get(file, range)
            .doing("fetch", format!("{}/{file}", self.name))?;
        self.received
            .fetch_add(bytes.as_ref().map_or(0, Vec::len) as u64, Ordering::Relaxed);
        Ok(bytes)
    }

    fn put(&self, file: &str, bytes: Vec<u8>) -> Result<()> {
        debug!("put {}/{file}, {} bytes", self.name, bytes.len());
        self.sent.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.transport
            .put(file, bytes)
            .doing("write", format!("{}/{file}", self.name))
    }

    fn list(&self, folder: &str) -> Result<Vec<Stored>> {
        debug!("list {}/{folder}", self.name);
        let listed = self.transport.list(folder);
        listed.doing("list", format!("{}/{folder}", self.name))
    }

    fn remove(&self, file: &str) -> Result<()> {
        debug!("remove {}/{file}", self.name);
        let removed = self.transport.remove(file);
        removed.doing("remove", format!("{}/{file}", self.name))
    }

    fn refuse(&self, file: &str, reason: impl ToString) -> Error {
        Error::Refused {
            file: format!("{}/{file}", self.name),
            reason: reason.to_string(),
        }
    }
}

/// An object to push, as the output of one derivation or else of all that it has served.
pub type Top = (crate::ObjectId, Option<crate::DerivationHash>);
