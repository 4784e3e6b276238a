//! A cache's records. A file holds one for each key that has pushed it, each signed whole.

use serde::{Deserialize, Serialize};

use super::{Cache, PublicKey, Release, SecretKey};
use crate::hash::Digest;
use crate::{BuildKey, CheckKey, ObjectId, ObjectRecord, Realisation, Result, StoreName, cbor};

/// Far above the listing of a million files.
const MAX_FILE: u64 = 256 << 20;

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

#[derive(Serialize, Deserialize)]
pub(super) struct Signed {
    signer: String,
    #[serde(with = "serde_bytes")]
    signature: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub record: Vec<u8>,
}

pub(super) const CONTENTS: &str = "contents";

pub(super) fn object_file(id: &ObjectId) -> String {
    format!("objects/{id}")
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
    fn file(&self) -> String {
        match self {
            Self::Object(offer) => object_file(&offer.object.id),
            Self::Build { key, .. } => build_file(*key),
            Self::Checks { keys } => checks_file(keys),
            Self::Release(release) => release_file(&release.name),
            Self::Contents { .. } => CONTENTS.to_owned(),
        }
    }
}

fn message(record: &[u8]) -> [u8; 32] {
    blake3::derive_key("rstore 1 signed record", record)
}

impl Cache {
    /// The record in a file, if one of `trusted` signed it for that very file.
    pub(super) fn read_record(&self, file: &str, trusted: &[PublicKey]) -> Result<Option<Record>> {
        Ok(self.read_records(file, trusted)?.into_iter().next())
    }

    /// As `read_record`, but that of each trusted key.
    pub(super) fn read_records(&self, file: &str, trusted: &[PublicKey]) -> Result<Vec<Record>> {
        let Some(entries) = self.entries(file)? else {
            return Ok(Vec::new());
        };
        let is_sound = |entry: &&Signed| {
            let message = message(&entry.record);
            trusted
                .iter()
                .any(|key| key.has_signed(&message, &entry.signature))
        };
        let sound: Vec<&Signed> = entries.iter().filter(is_sound).collect();
        if sound.is_empty() {
            let signers: Vec<&str> = entries.iter().map(|entry| entry.signer.as_str()).collect();
            return Err(self.refuse(
                file,
                match trusted
                    .iter()
                    .find(|key| signers.contains(&&*key.to_string()))
                {
                    Some(key) => format!("it has changed since {key} signed it"),
                    None => format!("no trusted key signed it; it names {signers:?}"),
                },
            ));
        }
        sound
            .into_iter()
            .map(|entry| self.decode(file, entry))
            .collect()
    }

    fn entries(&self, file: &str) -> Result<Option<Vec<Signed>>> {
        let entries = self
            .get(file, 0..MAX_FILE)?
            .map(|bytes| cbor::decode(&bytes));
        entries
            .transpose()
            .map_err(|why| self.refuse(file, format!("it is damaged: {why}")))
    }

    fn decode(&self, file: &str, entry: &Signed) -> Result<Record> {
        let record: Record = cbor::decode(&entry.record).map_err(|why| self.refuse(file, why))?;
        if record.file() != file {
            return Err(self.refuse(file, format!("it holds the record of {}", record.file())));
        }
        Ok(record)
    }

    /// What every key says. It is fit only for those who look after the cache.
    pub(super) fn unverified_records(&self, file: &str) -> Result<Vec<Record>> {
        let entries = self.entries(file)?.unwrap_or_default();
        entries
            .iter()
            .map(|entry| self.decode(file, entry))
            .collect()
    }

    /// Puts a record in place of this key's earlier one, and beside those of other keys.
    pub(super) fn write_record(&self, record: &Record, key: &SecretKey) -> Result<()> {
        let (file, record) = (record.file(), cbor::encode(record));
        let earlier = self.get(&file, 0..MAX_FILE)?.unwrap_or_default();
        let mut entries: Vec<Signed> = cbor::decode(&earlier).unwrap_or_default();
        let signer = key.public().to_string();
        let at = entries
            .iter()
            .position(|entry| entry.signer == signer)
            .unwrap_or(entries.len());
        entries.retain(|entry| entry.signer != signer);
        entries.insert(
            at,
            Signed {
                signer,
                signature: key.sign(&message(&record)),
                record,
            },
        );
        let bytes = cbor::encode(&entries);
        if bytes == earlier {
            Ok(())
        } else {
            self.put(&file, bytes)
        }
    }
}
