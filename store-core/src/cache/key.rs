//! Ed25519 keys, each kept as one line of text.

use std::fmt;
use std::io::Write;
use std::path::Path;

use data_encoding::HEXLOWER_PERMISSIVE as HEX;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};

use crate::secrets::key::LABEL as SECRET;
use crate::{Error, IoContext, Result, StoreName, disk};

const PUBLIC: &str = "rstore-public-key";

pub struct SecretKey {
    name: StoreName,
    key: SigningKey,
}

#[derive(Clone, Debug)]
pub struct PublicKey {
    name: StoreName,
    key: VerifyingKey,
}

/// Never quotes the file, which may hold a secret.
fn not_a_key(path: &Path, kind: &str) -> Error {
    Error::Invalid {
        what: if kind == SECRET {
            "secret key file"
        } else {
            "public key file"
        },
        text: path.display().to_string(),
        rule: "give --key the .secret file that `rstore key generate` wrote, and --trust the .public one",
    }
}

fn read(path: &Path, kind: &str) -> Result<(StoreName, [u8; 32])> {
    let text = std::fs::read_to_string(path).doing("read", path)?;
    let parsed = match text
        .trim_start_matches('\u{feff}')
        .split_whitespace()
        .collect::<Vec<&str>>()[..]
    {
        [found, name, digits] if found == kind => {
            let bytes = HEX.decode(digits.as_bytes()).ok();
            name.parse()
                .ok()
                .zip(bytes.and_then(|bytes| bytes.try_into().ok()))
        }
        _ => None,
    };
    parsed.ok_or_else(|| not_a_key(path, kind))
}

impl SecretKey {
    /// Writes a new pair of keys, and overwrites neither file.
    pub fn generate(name: StoreName, secret: &Path, public: &Path) -> Result<Self> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed)
            .map_err(std::io::Error::other)
            .doing("make", secret)?;
        let key = SigningKey::from_bytes(&seed);
        if let Some(taken) = [secret, public].into_iter().find(|path| path.exists()) {
            return Err(std::io::Error::from(std::io::ErrorKind::AlreadyExists))
                .doing("create", taken);
        }
        for (path, kind, bytes, mode) in [
            (secret, SECRET, seed, 0o600),
            (public, PUBLIC, key.verifying_key().to_bytes(), 0o644),
        ] {
            let mut file = disk::create_file(path, mode).doing("create", path)?;
            let line = format!("{kind} {name} {}\n", HEX.encode(&bytes));
            file.write_all(line.as_bytes())
                .and_then(|()| file.sync_all())
                .doing("write", path)?;
        }
        Ok(Self { name, key })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let (name, seed) = read(path, SECRET)?;
        Ok(Self {
            name,
            key: SigningKey::from_bytes(&seed),
        })
    }

    pub fn public(&self) -> PublicKey {
        PublicKey {
            name: self.name.clone(),
            key: self.key.verifying_key(),
        }
    }

    /// To look for in what is published.
    pub(super) fn digits(&self) -> String {
        HEX.encode(self.key.as_bytes())
    }

    pub(super) fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.key.sign(message).to_bytes().into()
    }
}

impl PublicKey {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, bytes) = read(path, PUBLIC)?;
        let key = VerifyingKey::from_bytes(&bytes).map_err(|_| not_a_key(path, PUBLIC))?;
        Ok(Self { name, key })
    }

    pub(super) fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature)
            .is_ok_and(|found| self.key.verify_strict(message, &found).is_ok())
    }
}

/// Its name and the start of its digits, which is how a record says who signed it.
impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name, HEX.encode(&self.key.as_bytes()[..8]))
    }
}

#[test]
fn a_signature_that_is_cut_short_is_none() {
    let secret = SigningKey::from_bytes(&[7; 32]);
    let public = PublicKey {
        name: "k".parse().unwrap(),
        key: secret.verifying_key(),
    };
    let signature = secret.sign(b"record").to_bytes();
    let accepted = [0, 32, 63, 64].map(|length| public.has_signed(b"record", &signature[..length]));
    assert_eq!(accepted, [false, false, false, true]);
}
