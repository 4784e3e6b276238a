//! Knowing a secret key by its content, whatever its file is called and whatever lies around it.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::{Error, disk};

/// The first word of a key's line. Its name and its digits follow.
pub(crate) const LABEL: &str = "rstore-secret-key";
/// A key's line is shorter than this.
pub(crate) const LONGEST: u64 = 256;
const DIGITS: usize = 64;

/// Where the digits of the first key are.
pub(crate) fn find(bytes: &[u8]) -> Option<Range<usize>> {
    static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(LABEL));
    FINDER.find_iter(bytes).find_map(|start| {
        let end = bytes.len().min(start + LONGEST as usize);
        let named = bytes[start + LABEL.len()..end].trim_ascii_start();
        let rest = named[named.iter().position(u8::is_ascii_whitespace)?..].trim_ascii_start();
        let is_key = rest.get(..DIGITS)?.iter().all(u8::is_ascii_hexdigit);
        is_key.then(|| end - rest.len()..end - rest.len() + DIGITS)
    })
}

/// Whether a file has nothing else in it, so that nothing is lost by leaving it out.
pub(crate) fn is_key_file(path: &Path) -> bool {
    let text = disk::open_regular(path).map(|file| io::Read::take(file, LONGEST + 1));
    let text = text.and_then(io::read_to_string).unwrap_or_default();
    text.len() as u64 <= LONGEST && text.split_whitespace().count() == 3
}

pub(crate) fn unstorable(path: PathBuf) -> Error {
    Error::Unstorable {
        path,
        reason: "it holds a secret key, and everyone may read the store",
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;

    use super::*;
    use crate::object::keys::*;
    use crate::{Manifest, MemoryTree, without_credentials};
    use crate::{Result, TreePath};

    fn key() -> String {
        format!("{LABEL} site {}", "0a".repeat(32))
    }

    fn source(tree: &Path) -> Result<Manifest> {
        Manifest::of_source(tree, "a".parse().unwrap(), |_| true)
    }

    #[test]
    fn a_source_leaves_out_a_key_however_it_was_saved() {
        let tree = tempfile::tempdir().unwrap();
        let words = format!("a line that starts with {LABEL} is a key's");
        fs::write(tree.path().join("about"), words).unwrap();
        let without = source(tree.path()).unwrap();
        let file = tree.path().join("notes.txt");
        for text in [key(), format!("\u{feff}{}\r\n", key().replace(' ', "\t"))] {
            fs::write(&file, text).unwrap();
            assert_eq!(source(tree.path()).unwrap(), without);
            assert!(source(&file).is_err());
            assert!(Manifest::of_tree(tree.path(), "a".parse().unwrap()).is_err());
        }
    }

    #[test]
    fn a_key_inside_a_file_is_refused_at_any_offset() {
        let tree = tempfile::tempdir().unwrap();
        let file = tree.path().join("script");
        for offset in [300, BLOCK - 90, BLOCK - 20, BLOCK - 1, BLOCK] {
            fs::write(&file, "\0".repeat(offset as usize) + &key() + "'").unwrap();
            let output = Manifest::of_output(tree.path(), "a".parse().unwrap(), &BTreeSet::new());
            for listed in [source(tree.path()), output] {
                let error = listed.unwrap_err().to_string();
                assert!(error.contains("script: it holds a secret key"), "{error}");
            }
            assert!(is_in_file(&file, None).unwrap());
        }
    }

    #[test]
    fn a_key_is_in_no_tree_from_memory_and_in_no_message() {
        let folder = tempfile::tempdir().unwrap();
        let store = crate::Store::open(folder.path()).unwrap();
        let (mut tree, text) = (
            MemoryTree::new("a".parse().unwrap()),
            format!("k = '{}'", key()),
        );
        assert_eq!(without_credentials(&text), format!("k = '{LABEL} site …'"));
        tree.add_file(
            TreePath::new("options").unwrap(),
            text.into_bytes().into(),
            false,
        );
        let error = store.publisher().add_tree(&tree).unwrap_err().to_string();
        assert!(error.contains("options: it holds a secret key"), "{error}");
    }
}
