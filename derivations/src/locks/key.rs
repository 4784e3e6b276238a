//! The OpenPGP keys that a recipe trusts to sign a repository.

use std::str::FromStr;

use anyhow::{bail, ensure};
use rstore_core::Address;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct PinnedKey {
    /// Of the primary key, in capitals.
    pub fingerprint: String,
    /// Where a file that holds it is. Only the fingerprint is trusted, so this is in no hash.
    #[serde(skip)]
    pub file: Address,
}

/// Reads `FINGERPRINT FILE`, with the fingerprint whole or in groups as GnuPG prints it.
impl FromStr for PinnedKey {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        const FORM: &str = "each of `keys` is \"FINGERPRINT FILE\", where FILE is a URL or a path";
        let is_whole = |digits: &str| matches!(digits.len(), 40 | 64);
        let (mut digits, mut rest) = (String::new(), text.trim());
        rest = rest.strip_prefix("0x").unwrap_or(rest);
        loop {
            let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            let is_file = is_whole(&digits) && after.is_empty();
            if is_file || word.is_empty() || !word.bytes().all(|it| it.is_ascii_hexdigit()) {
                break;
            }
            digits += word;
            rest = after.trim_start();
        }
        if !is_whole(&digits) {
            let count = digits.len();
            bail!(
                "{FORM}; a fingerprint has 40 or 64 hex digits, not {count}, and `gpg --show-keys FILE` prints it"
            );
        }
        ensure!(!rest.is_empty(), "{FORM}; {digits} has no file");
        Ok(Self {
            fingerprint: digits.to_uppercase(),
            file: rest.into(),
        })
    }
}

#[test]
fn a_fingerprint_is_read_as_people_paste_it_and_a_key_id_is_not_one() {
    let whole = "B8B80B5B623EAB6AD8775C45B7C5D7D6350947F8";
    let grouped = "B8B8 0B5B 623E AB6A D877  5C45 B7C5 D7D6 3509 47F8";
    for typed in [whole, grouped, &format!(" 0x{}", whole.to_lowercase())] {
        for file in ["https://a.org/k.asc", "my keys/k.gpg", "cafe"] {
            let key: PinnedKey = format!("{typed}\t{file}\r\n").parse().unwrap();
            assert_eq!((&*key.fingerprint, key.file.expose()), (whole, file));
        }
    }
    for (typed, cause) in [
        ("B7C5D7D6350947F8 k.asc", "not 16"),
        ("https://a.org/k.asc", "not 0"),
        ("", "not 0"),
        (whole, "has no file"),
    ] {
        let error = typed.parse::<PinnedKey>().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
