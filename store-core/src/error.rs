//! What can go wrong in a store, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

use nix::errno::Errno;

use crate::{Malformed, ObjectId, StoreName, TreePath};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error that knows the user's next step.
pub trait Advice: std::error::Error {
    fn hint(&self) -> Option<String>;

    /// True when the request was wrong, false when the work failed.
    fn blames_request(&self) -> bool;
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {source}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    #[error("{text:?} is not a valid {what}")]
    Invalid {
        what: &'static str,
        text: String,
        rule: &'static str,
    },
    #[error("cannot make a store at {}: {reason}", path.display())]
    Location { path: PathBuf, reason: String },
    #[error("the store at {} was made at {}, and its files name that place", found.display(), made.display())]
    Moved { found: PathBuf, made: PathBuf },
    #[error("{} has format version {found}, and this rstore reads up to {newest}", path.display())]
    NewerFormat {
        path: PathBuf,
        found: u32,
        newest: u32,
    },
    #[error("{} is damaged: {reason}", path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("cannot store {}: {reason}", path.display())]
    Unstorable { path: PathBuf, reason: &'static str },
    #[error("the content given for {object}/{} does not match its hash", path.display())]
    WrongContent { object: ObjectId, path: PathBuf },
    #[error("{0} is not in the store")]
    Missing(ObjectId),
    #[error("{0} has not passed its checks")]
    Unchecked(ObjectId),
    #[error("{first} and {second} offer different files at {path}")]
    Clash {
        path: TreePath,
        first: Box<ObjectId>,
        second: Box<ObjectId>,
    },
    #[error("the profile would mix two builds of one component: {} for {}, and {} for {}", .0[0].0, .0[0].1, .0[1].0, .0[1].1)]
    TwoBuilds(Box<[(ObjectId, StoreName); 2]>),
    /// The request names something that a profile or the list of roots does not have.
    #[error("{problem}")]
    NotThere { problem: String, hint: String },
    /// A file that is not this store's lies where one is to be written.
    #[error("{problem}")]
    InTheWay { problem: String, hint: String },
    #[error("refusing {file}: {reason}")]
    Refused { file: String, reason: String },
    #[error("{file} is of a kind that this rstore cannot read: {reason}")]
    NewerRecord { file: String, reason: String },
    #[error("cannot unpack {}: {reason}", path.display())]
    BadArchive { path: PathBuf, reason: String },
    #[error("refusing release {offered} of {release}: this profile has already had release {seen}")]
    Replayed {
        release: StoreName,
        offered: u64,
        seen: u64,
    },
    #[error("the file system of {} has no working locks", .0.display())]
    NoLocks(PathBuf),
    #[error("others kept changing {}, so this change was not made", .0.display())]
    Contended(PathBuf),
    #[error("cannot use the store's index: {0}")]
    Index(Box<dyn std::error::Error + Send + Sync>),
}

impl From<Malformed> for Error {
    fn from(Malformed { what, text, rule }: Malformed) -> Self {
        Self::Invalid { what, text, rule }
    }
}

impl Advice for Malformed {
    fn hint(&self) -> Option<String> {
        Some(self.rule.to_owned())
    }

    fn blames_request(&self) -> bool {
        true
    }
}

impl Advice for Error {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Io { source, .. } => match Errno::from_raw(source.raw_os_error()?) {
                Errno::ENOSPC | Errno::EDQUOT => "free some space (`rstore gc`), then try again",
                Errno::EACCES | Errno::EPERM | Errno::EROFS => {
                    "check that you may write there, or choose another store with --store"
                }
                Errno::ENOENT | Errno::ENOTDIR => "check the path",
                Errno::EIO | Errno::ESTALE => "check the file system, then try again",
                _ => return None,
            },
            Self::Invalid { rule, .. } => rule,
            Self::Location { .. } => "choose another folder with --store or RSTORE_ROOT",
            Self::Moved { .. } => "move it back, or make a new store in the new place",
            Self::NewerFormat { .. } | Self::NewerRecord { .. } => "upgrade rstore",
            Self::Damaged { .. } => "run `rstore verify --repair`",
            Self::Index(_) => {
                "check that the disk has room; `rstore verify --repair` makes the index again"
            }
            Self::Unstorable { .. } => "remove or change that file",
            Self::WrongContent { .. } => "if something was writing to it, wait and try again",
            Self::Unchecked(_) => "build its package, which runs them",
            Self::Clash { .. } => "remove one of them, or install it in another profile with -p",
            Self::TwoBuilds(_) => "install both packages in one command, with the same options",
            Self::NotThere { hint, .. } | Self::InTheWay { hint, .. } => hint,
            Self::Refused { .. } => {
                "check --trust; if the key is right, have the cache's owner remove that file and push again"
            }
            Self::Replayed { .. } => {
                "the cache is out of date; to go back, release the older generation again"
            }
            Self::BadArchive { .. } => {
                "it must be a whole .tar.zst from `rstore export`; copy it again"
            }
            Self::NoLocks(_) => {
                "collect from a host that mounts it with locks that all hosts see (Lustre: -o flock; NFS: -o lock,local_lock=none; BeeGFS: tuneUseGlobalFileLocks = true)"
            }
            Self::Contended(_) => "run the same command again",
            Self::Missing(_) => "build it first, or check --store",
        };
        Some(hint.to_owned())
    }

    fn blames_request(&self) -> bool {
        matches!(
            self,
            Self::Invalid { .. } | Self::Location { .. } | Self::Missing(_) | Self::NotThere { .. }
        )
    }
}

/// Names the action and the path behind a system error.
pub trait IoContext<T> {
    fn doing(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn doing(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| Error::Io {
            action,
            path: path.as_ref().to_owned(),
            source: source.into(),
        })
    }
}
