//! A cache's records. A file holds one for each key that has pushed it, each signed whole.

use serde::{Deserialize, Serialize};

use super::replacement::Replacements;
use super::{Cache, PublicKey, Release, SecretKey};
use crate::id::hash::Digest;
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

#[derive(Serialize, Deserialize)]
pub(super) struct Signed {
    signer: String,
    #[serde(with = "serde_bytes")]
    signature: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub record: Vec<u8>,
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

    fn file(&self) -> String {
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

fn message(record: &[u8]) -> [u8; 32] {
    blake3::derive_key("rstore 1 signed record", record)
}

impl Signed {
    fn is_by(&self, trusted: &[PublicKey]) -> bool {
        let message = message(&self.record);
        let mut keys = trusted.iter();
        keys.any(|key| key.has_signed(&message, &self.signature))
    }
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
        let sound: Vec<&Signed> = entries.iter().filter(|it| it.is_by(trusted)).collect();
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

    /// As `read_records`, for a file in which those of other keys alone are no fault.
    pub(super) fn trusted_records(&self, file: &str, trusted: &[PublicKey]) -> Result<Vec<Record>> {
        let entries = self.entries(file)?.unwrap_or_default();
        let sound = entries.iter().filter(|entry| entry.is_by(trusted));
        sound.map(|entry| self.decode(file, entry)).collect()
    }

    fn within_limit(&self, file: &str, bytes: &[u8]) -> Result<()> {
        match bytes.len() as u64 <= MAX_FILE {
            true => Ok(()),
            false => Err(self.refuse(
                file,
                format!("a record file may have at most {} MiB", MAX_FILE >> 20),
            )),
        }
    }

    fn entries(&self, file: &str) -> Result<Option<Vec<Signed>>> {
        let bytes = self.get(file, 0..MAX_FILE + 1)?;
        self.within_limit(file, bytes.as_deref().unwrap_or_default())?;
        let entries = bytes.map(|bytes| cbor::decode(&bytes));
        entries
            .transpose()
            .map_err(|why| self.refuse(file, format!("it is damaged: {why}")))
    }

    fn decode(&self, file: &str, entry: &Signed) -> Result<Record> {
        // Its signature is of the bytes, so a field of a later rstore's can be passed over.
        let record: Record =
            cbor::decode_hashed(&entry.record).map_err(|why| self.refuse(file, why))?;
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
        self.place_record(record, key, false)
    }

    /// With `overrules`, it goes before those that differ, since a reader takes the first.
    pub(super) fn place_record(
        &self,
        record: &Record,
        key: &SecretKey,
        overrules: bool,
    ) -> Result<()> {
        let (file, record) = (record.file(), cbor::encode(record));
        let earlier = self.get(&file, 0..MAX_FILE)?.unwrap_or_default();
        let mut entries: Vec<Signed> = cbor::decode(&earlier).unwrap_or_default();
        let signer = key.public().to_string();
        let at = entries
            .iter()
            .position(|entry| entry.signer == signer || (overrules && entry.record != record))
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
        self.within_limit(&file, &bytes)?;
        if bytes == earlier {
            Ok(())
        } else {
            self.put(&file, bytes)
        }
    }
}
