//! `rstore.lock`: a folder's collections, and the hashes that its recipes leave out.

use std::collections::BTreeMap;
use std::ops::Not;

use rstore_core::{Address, ContentHash, StoreName};
use serde::{Deserialize, Serialize};

use crate::Revision;
use crate::secrets::public_url;
use crate::{CondaLock, Engine, Error, RepositoryLock, Sha256};

pub const LOCK: &str = "rstore.lock";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pins {
    version: u32,
    /// What the folder's own files are evaluated by.
    pub engine: Engine,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub collections: BTreeMap<StoreName, Pin>,
    #[serde(default, rename = "source", skip_serializing_if = "Vec::is_empty")]
    sources: Vec<LockedSource>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub content: ContentHash,
    /// The part of the archive or revision that is the collection, if not all.
    pub folder: Option<String>,
    /// None for recipes that came out of rstore itself.
    pub from: Option<LockedSource>,
}

/// What was found at a URL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedSource {
    /// Less any password.
    pub url: String,
    pub rev: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub submodules: bool,
    pub commit: Option<String>,
    /// `rev` is meant to move, so an update follows it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub branch: bool,
    pub sha256: Sha256,
}

/// A file or a revision, as a recipe or a user asks for it.
#[derive(Clone, Debug)]
pub struct Upstream {
    /// At least one.
    pub urls: Vec<Address>,
    pub git: Option<Revision>,
}

impl Upstream {
    /// How a lock and a message name it.
    pub fn url(&self) -> String {
        public_url(self.urls[0].expose())
    }
}

impl LockedSource {
    /// What gives this again, or with `newest`, what now stands in its place.
    pub fn upstream(&self, newest: bool) -> Result<Upstream, Error> {
        let rev = if newest { &self.rev } else { &self.commit };
        let git = rev.as_ref().map(|rev| Revision::new(rev, self.submodules));
        Ok(Upstream {
            urls: vec![self.url.as_str().into()],
            git: git.transpose()?,
        })
    }

    fn answers(&self, wanted: &Upstream) -> bool {
        let git = wanted.git.as_ref();
        self.rev.as_deref() == git.map(Revision::rev)
            && self.submodules == git.is_some_and(|git| git.submodules)
            && (wanted.urls.iter()).any(|url| public_url(url.expose()) == self.url)
    }
}

impl Default for Pins {
    fn default() -> Self {
        Self {
            version: Self::VERSION,
            engine: Engine::LATEST,
            collections: BTreeMap::new(),
            sources: Vec::new(),
        }
    }
}

impl Pins {
    const VERSION: u32 = 1;

    pub(crate) fn parse(text: &str, file: &str) -> Result<Self, Error> {
        if super::is_later(text, Self::VERSION) {
            let problem = format!("{file}: a later rstore wrote it");
            return Err(Error::advised(problem, "upgrade rstore"));
        }
        if Self::is_another_kind(text) {
            return Ok(Self::default());
        }
        let pins = super::parse(text).map_err(|reason| {
            let hint = "mend it or restore it from version control; without it, `rstore lock` pins this rstore's recipes";
            Error::advised(format!("{file}: {reason}"), hint)
        })?;
        Engine::stated_in(text, file)?;
        Ok(pins)
    }

    /// A recipe may have given this name to a lock of packages.
    pub(crate) fn is_another_kind(text: &str) -> bool {
        CondaLock::parse(text).is_ok() || RepositoryLock::parse(text).is_ok()
    }

    pub fn source(&self, wanted: &Upstream) -> Option<&LockedSource> {
        self.sources.iter().find(|it| it.answers(wanted))
    }

    /// Entries that no recipe asks for stay, since other options may.
    pub fn record(&mut self, wanted: &Upstream, found: LockedSource) {
        self.sources.retain(|it| !it.answers(wanted));
        self.sources.push(found);
        self.sources.sort();
    }
}
