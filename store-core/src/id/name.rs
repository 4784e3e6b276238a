//! Names that are valid by construction, so that nothing downstream checks them again.

use std::cmp::Ordering;
use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::Malformed;
use crate::ContentHash;

/// Where every build sees the store. A real store directory is never longer.
pub const LOGICAL_STORE: &str = "/rstore_logical_store_directory_padded_to_be_as_long_as_the_longest_real_store_directory_can_get";
const _: () = assert!(LOGICAL_STORE.len() == 96);

/// Stands for an output's own hash until its content is known.
pub(crate) const PLACEHOLDER: &str = "rstoreplaceholderforitshash00000";
const _: () = assert!(PLACEHOLDER.len() == crate::id::hash::HASH_LENGTH);

/// The name of an object, a derivation or a profile. Safe in a path and in a shell line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct StoreName(String);

impl StoreName {
    const MAX_LENGTH: usize = 128;

    fn allows(character: char) -> bool {
        character.is_ascii_alphanumeric() || "+-._".contains(character)
    }

    /// The nearest valid name to a file's name.
    pub fn lossy(text: &str) -> Self {
        let name: String = text
            .trim_start_matches(['.', '-'])
            .chars()
            .map(|c| if Self::allows(c) { c } else { '_' })
            .take(Self::MAX_LENGTH)
            .collect();
        name.parse().unwrap_or_else(|_| Self("source".to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// What `$out` is while an object of this name is being built.
    pub fn placeholder_path(&self) -> String {
        format!("{LOGICAL_STORE}/{PLACEHOLDER}-{self}")
    }
}

impl FromStr for StoreName {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let fits = (1..=Self::MAX_LENGTH).contains(&text.len());
        if fits && !text.starts_with(['.', '-']) && text.chars().all(Self::allows) {
            return Ok(Self(text.to_owned()));
        }
        Err(Malformed {
            what: "name",
            text: text.to_owned(),
            rule: "use 1 to 128 letters, digits and `+-._`, not starting with `.` or `-`",
        })
    }
}

impl fmt::Display for StoreName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// `HASH-NAME`: an object, in whichever store.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ObjectId {
    pub hash: ContentHash,
    pub name: StoreName,
}

impl ObjectId {
    /// Where every sandbox sees this object.
    pub fn logical_path(&self) -> String {
        format!("{LOGICAL_STORE}/{self}")
    }
}

impl FromStr for ObjectId {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let (hash, name) = text.split_once('-').unwrap_or_default();
        match (hash.parse(), name.parse()) {
            (Ok(hash), Ok(name)) => Ok(Self { hash, name }),
            _ => Err(Malformed {
                what: "store object",
                text: text.to_owned(),
                rule: "an object is named HASH-NAME, as `rstore build` prints it",
            }),
        }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.hash, self.name)
    }
}

macro_rules! serialised_as_text {
    ($($name:ident),*) => {$(
        impl TryFrom<String> for $name {
            type Error = Malformed;

            fn try_from(text: String) -> Result<Self, Malformed> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> Self {
                name.to_string()
            }
        }
    )*};
}
serialised_as_text!(StoreName, ObjectId);

/// A path inside an object, which cannot lead out of it. The empty path is the object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "ByteBuf")]
pub struct TreePath(PathBuf);

/// By components, as `Path` orders, but without splitting: a slash sorts before all else.
impl Ord for TreePath {
    fn cmp(&self, other: &Self) -> Ordering {
        let [one, other] = [self, other].map(|path| path.0.as_os_str().as_bytes());
        let rank = |byte: u8| if byte == b'/' { 0 } else { byte };
        // Neighbours share most of their length, which is skipped a word at a time.
        let words = one.as_chunks::<8>().0.iter().zip(other.as_chunks::<8>().0);
        let same = 8 * words.take_while(|(a, b)| a == b).count();
        match one[same..].iter().zip(&other[same..]).find(|(a, b)| a != b) {
            Some((a, b)) => rank(*a).cmp(&rank(*b)),
            None => one.len().cmp(&other.len()),
        }
    }
}

impl PartialOrd for TreePath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Serialize for TreePath {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.as_os_str().as_bytes())
    }
}

impl TreePath {
    /// Leaves room for the store's own path within the kernel's 4,096 bytes.
    const MAX_LENGTH: usize = 3500;

    pub fn new(path: impl Into<PathBuf>) -> Result<Self, Malformed> {
        let path: PathBuf = path.into();
        let bytes = path.as_os_str().as_bytes();
        let is_name = |part: &[u8]| {
            !matches!(part, b"" | b"." | b"..") && part.len() <= 255 && !part.contains(&0)
        };
        let valid = bytes.len() <= Self::MAX_LENGTH && bytes.split(|b| *b == b'/').all(is_name);
        if valid || bytes.is_empty() {
            return Ok(Self(path));
        }
        Err(Malformed {
            what: "path in an object",
            text: path.display().to_string(),
            rule: "such a path is relative, has no `.` or `..`, and is at most 3,500 bytes long",
        })
    }

    pub fn as_path(&self) -> &Path {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.as_os_str().is_empty()
    }

    /// Unlike `Path::join`, adds no slash for the root, which may be a file.
    pub fn under(&self, root: &Path) -> PathBuf {
        if self.is_root() {
            root.to_owned()
        } else {
            root.join(&self.0)
        }
    }

    /// How a symlink at this path spells `in_store`, a path from the store directory.
    pub(crate) fn link_to_store(&self, in_store: &Path) -> PathBuf {
        let up: PathBuf = self.0.components().map(|_| "..").collect();
        up.join(in_store)
    }
}

impl TryFrom<ByteBuf> for TreePath {
    type Error = Malformed;

    fn try_from(bytes: ByteBuf) -> Result<Self, Malformed> {
        Self::new(OsString::from_vec(bytes.into_vec()))
    }
}

impl From<TreePath> for ByteBuf {
    fn from(path: TreePath) -> Self {
        Self::from(path.0.into_os_string().into_vec())
    }
}

impl fmt::Display for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

#[test]
fn tree_paths_are_ordered_by_component() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut path = || {
        let mut text = "a".repeat(random.usize(1..20));
        for _ in 0..random.usize(0..6) {
            text.push_str(random.choice(["a", "/a", "-", ".a", "/é"]).unwrap());
        }
        TreePath::new(text).unwrap()
    };
    for _ in 0..5000 {
        let (one, other) = (path(), path());
        assert_eq!(one.cmp(&other), one.0.cmp(&other.0), "{one} {other}");
    }
}
