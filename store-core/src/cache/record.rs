//! What a cache says, and in which file.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::id::hash::Digest;
use crate::profile::prefix::Release;
use crate::{BuildKey, CheckKey, ObjectId, ObjectRecord, Realisation, StoreName};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Record {
    Object(Box<Offer>),
    Build {
        key: BuildKey,
        output: ObjectId,
    },
    /// All the checks of one derivation, in order.
    Checks {
        keys: Vec<CheckKey>,
    },
    Release(Box<Release>),
    /// What an archive is of. It names the records that are not those of objects.
    Contents {
        tops: Vec<ObjectId>,
        builds: Vec<BuildKey>,
        checks: Vec<(Vec<CheckKey>, ObjectId)>,
    },
    Replacements(Replacements),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Offer {
    pub object: ObjectRecord,
    pub realisations: Vec<Realisation>,
    /// A compressed `Listing`.
    #[serde(with = "serde_bytes")]
    pub listing: Vec<u8>,
    pub listing_size: u64,
}

pub(super) const CONTENTS: &str = "contents";
pub(super) const REPLACEMENTS: &str = "replacements";

pub(super) fn object_file(id: &ObjectId) -> String {
    format!("objects/{id}")
}

/// Empty. Its time is that of the last push that named the object.
pub(super) fn pushed_file(id: &ObjectId) -> String {
    format!("pushed/{id}")
}

pub(super) fn build_file(key: BuildKey) -> String {
    format!("builds/{key}")
}

pub(super) fn checks_file(keys: &[CheckKey]) -> String {
    format!("checks/{}", CheckKey::of(&keys))
}

pub(super) fn release_file(name: &StoreName) -> String {
    format!("releases/{name}")
}

pub(super) fn pack_file(digest: Digest) -> String {
    format!("packs/{}", blake3::Hash::from_bytes(digest.0))
}

impl Record {
    pub fn output(self) -> Option<ObjectId> {
        match self {
            Self::Build { output, .. } => Some(output),
            _ => None,
        }
    }

    pub fn file(&self) -> String {
        match self {
            Self::Object(offer) => object_file(&offer.object.id),
            Self::Build { key, .. } => build_file(*key),
            Self::Checks { keys } => checks_file(keys),
            Self::Release(release) => release_file(&release.name),
            Self::Contents { .. } => CONTENTS.to_owned(),
            Self::Replacements(_) => REPLACEMENTS.to_owned(),
        }
    }
}

/// The word of a build from nothing, against earlier outputs of its key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Replacement {
    /// Milliseconds since 1970, but after any that its store knew. The later of two wins.
    pub made: u64,
    pub output: ObjectId,
    pub replaced: BTreeSet<ObjectId>,
}

pub(super) type Replacements = BTreeMap<BuildKey, Replacement>;

impl Replacement {
    pub fn merged(self, other: Self) -> Self {
        let mut both = [self, other];
        both.sort_by_key(|it| (it.made, it.output.clone()));
        let [earlier, later] = both;
        later.replacing(earlier.replaced.into_iter().chain([earlier.output]))
    }

    pub fn replacing(mut self, outputs: impl IntoIterator<Item = ObjectId>) -> Self {
        self.replaced.extend(outputs);
        self.replaced.remove(&self.output);
        self
    }

    pub fn correct(&self, output: ObjectId) -> ObjectId {
        match self.replaced.contains(&output) {
            true => self.output.clone(),
            false => output,
        }
    }
}
