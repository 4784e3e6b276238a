//! The identities: BLAKE3 hashes, each of its own type and in its own domain.

use std::fmt;
use std::str::FromStr;

use data_encoding::BASE32_DNSSEC;
use serde::{Deserialize, Serialize};

use super::Malformed;
use crate::cbor;

/// Characters in a printed identity: 160 bits in base 32.
pub(crate) const HASH_LENGTH: usize = 32;

pub(crate) fn is_hash_character(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'a'..=b'v')
}

macro_rules! identity {
    ($(#[$doc:meta])* $name:ident, $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String", into = "String")]
        pub struct $name([u8; 20]);

        impl $name {
            /// The identity of a value's canonical encoding.
            pub fn of(value: &impl Serialize) -> Self {
                Self::of_encoded(&cbor::encode(value))
            }

            pub(crate) fn of_encoded(bytes: &[u8]) -> Self {
                let full = blake3::derive_key(concat!("rstore 1 ", $what), bytes);
                Self(std::array::from_fn(|i| full[i]))
            }
        }

        impl FromStr for $name {
            type Err = Malformed;

            fn from_str(text: &str) -> Result<Self, Malformed> {
                let bytes = BASE32_DNSSEC.decode(text.as_bytes()).ok();
                let bytes = bytes.and_then(|bytes| bytes.try_into().ok());
                bytes.map(Self).ok_or_else(|| Malformed {
                    what: $what,
                    text: text.to_owned(),
                    rule: "a hash is 32 characters from 0-9 and a-v",
                })
            }
        }

        impl TryFrom<String> for $name {
            type Error = Malformed;

            fn try_from(text: String) -> Result<Self, Malformed> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(hash: $name) -> Self {
                BASE32_DNSSEC.encode(&hash.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&String::from(*self))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

identity!(
    /// What an object is: the hash of its manifest.
    ContentHash,
    "content hash"
);
identity!(
    /// What was asked for: specification, checks, gfx targets and variant.
    DerivationHash,
    "derivation hash"
);
identity!(
    /// Whether it has been built: only what the phases can see.
    BuildKey,
    "build key"
);
identity!(
    /// Whether a check has passed: its script, inputs, output and gfx targets.
    CheckKey,
    "check key"
);

/// The full BLAKE3 digest of some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Digest(#[serde(with = "serde_bytes")] pub [u8; 32]);

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}
