//! Reading a small file that may be absent or damaged.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::{Error, IoContext, Result, disk};

pub(crate) fn read<T>(
    path: &Path,
    decode: impl FnOnce(&[u8]) -> Result<T, String>,
) -> Result<Option<T>> {
    let Some(file) = disk::if_present(fs::File::open(path)).doing("read", path)? else {
        return Ok(None);
    };
    // `take` keeps it from asking for the size, which on Lustre is another round trip.
    let mut bytes = Vec::with_capacity(4096);
    file.take(u64::MAX)
        .read_to_end(&mut bytes)
        .doing("read", path)?;
    decode(&bytes).map(Some).map_err(|reason| Error::Damaged {
        path: path.to_owned(),
        reason,
    })
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read(path, |bytes| {
        serde_json::from_slice(bytes).map_err(|error| error.to_string())
    })
}

/// The files of a folder by their names, less those whose names are not a `K`.
pub(crate) fn read_json_folder<K, T>(folder: &Path) -> Result<BTreeMap<K, T>>
where
    K: std::str::FromStr + Ord,
    T: DeserializeOwned,
{
    let mut values = BTreeMap::new();
    for name in disk::names_in(folder)? {
        if let Ok(key) = name.parse()
            && let Some(value) = read_json(&folder.join(&name))?
        {
            values.insert(key, value);
        }
    }
    Ok(values)
}
