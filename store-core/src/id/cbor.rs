//! Canonical CBOR: the only module that knows which crate encodes it.
//!
//! Maps are written in iteration order, so hashed types hold only structs, lists and
//! sorted maps.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_cbor::to_vec(value).expect("plain data encodes into memory")
}

/// Refuses any other spelling of a value, so that one value has one hash.
pub(crate) fn decode<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let value: T = decode_hashed(bytes)?;
    let mut rest = Expected(bytes);
    if serde_cbor::to_writer(&mut rest, &value).is_err() || !rest.0.is_empty() {
        return Err("its encoding is not canonical".to_owned());
    }
    Ok(value)
}

/// For bytes that have the hash of a canonical encoding, or that nothing takes a hash of.
pub fn decode_hashed<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    serde_cbor::from_slice(bytes).map_err(|error| error.to_string())
}

/// Takes only these bytes, which spares a large manifest its second copy.
struct Expected<'a>(&'a [u8]);

impl io::Write for Expected<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = self
            .0
            .strip_prefix(bytes)
            .ok_or(io::ErrorKind::InvalidData)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
