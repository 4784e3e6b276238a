//! What is kept of an object after it has been collected.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::id::hash::Digest;
use crate::{ContentHash, Manifest, ObjectId};

/// Enough about an object to plan with, without the object or its manifest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectRecord {
    pub id: ObjectId,
    /// Bytes in its files' hashed forms.
    pub size: u64,
    pub references: BTreeSet<ObjectId>,
    pub(crate) mentions_store: bool,
    /// The whole digest, of which the name has room for only 160 bits.
    pub(crate) manifest: Digest,
}

impl ObjectRecord {
    pub(crate) fn of(manifest: &Manifest) -> Self {
        Self::of_encoded(manifest, &manifest.encode())
    }

    pub(crate) fn of_encoded(manifest: &Manifest, encoded: &[u8]) -> Self {
        Self {
            id: ObjectId {
                hash: ContentHash::of_encoded(encoded),
                name: manifest.name.clone(),
            },
            size: manifest
                .files()
                .fold(0, |sum, (_, file)| file.size.saturating_add(sum)),
            references: manifest.references.clone(),
            mentions_store: manifest.files().any(|(_, file)| file.mentions_store()),
            manifest: blake3::hash(encoded).into(),
        }
    }
}
