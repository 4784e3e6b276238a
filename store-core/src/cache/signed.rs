//! Signing and reading a cache's records. A file holds one for each key that has pushed it.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::record::Record;
use super::{Cache, PublicKey, SecretKey};
use crate::Error;
use crate::{Result, cbor};

/// Far above the listing of a million files.
const MAX_FILE: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Signed {
    signer: String,
    #[serde(with = "serde_bytes")]
    signature: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub record: Vec<u8>,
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
        let record: Record = cbor::decode_hashed(&entry.record).map_err(|reason| {
            match cbor::decode_hashed::<IgnoredAny>(&entry.record) {
                Ok(_) => Error::NewerRecord {
                    file: format!("{}/{file}", self.name),
                    reason,
                },
                Err(_) => self.refuse(file, reason),
            }
        })?;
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

#[test]
fn a_later_rstores_field_is_passed_over_and_its_kind_of_record_asks_for_an_upgrade() {
    use serde_json::json;

    use crate::{Advice, BuildKey};

    let site = super::tests::Site::new();
    let (cache, key, build) = (site.cache(), &site.keys[0], BuildKey::of(&1));
    let (file, output) = (
        super::record::build_file(build),
        site.add(&site.store("from"), "x"),
    );
    let read = |record: Vec<u8>| {
        let (signer, signature) = (key.public().to_string(), key.sign(&message(&record)));
        let entries = vec![Signed {
            signer,
            signature,
            record,
        }];
        cache.put(&file, cbor::encode(&entries)).unwrap();
        cache.read_record(&file, &cache.trusted)
    };
    let fields = (("key", build), ("output", &output), ("later", true));
    // A CBOR map of one entry, which is a map of three.
    let mut grown = [vec![0xa1], cbor::encode(&"build"), vec![0xa3]].concat();
    for pair in [
        cbor::encode(&fields.0),
        cbor::encode(&fields.1),
        cbor::encode(&fields.2),
    ] {
        grown.extend(&pair[1..]);
    }
    assert_eq!(read(grown).unwrap().unwrap().output(), Some(output));
    let unknown = read(cbor::encode(&json!({"later": {}}))).unwrap_err();
    assert_eq!(unknown.hint().unwrap(), "upgrade rstore");
    assert!(matches!(read(vec![0xa1]), Err(Error::Refused { .. })));
}
