//! A file's bytes at any offset, so that all cores can work on one large file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use blake3::hazmat::{self, ChainingValue, HasherExt, Mode};

use crate::id::hash::Digest;

/// Large enough for BLAKE3's SIMD, and small enough to stay in a core's cache.
const PIECE: u64 = 256 << 10;

/// A file in its hashed form.
pub(crate) trait Content: Sync {
    /// Fails with `InvalidData` or `UnexpectedEof` where the bytes cannot be the file's.
    fn fill(&self, start: u64, buffer: &mut [u8]) -> io::Result<()>;

    fn piece(&self, start: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.fill(start, &mut bytes).map(|()| bytes)
    }
}

impl Content for File {
    fn fill(&self, start: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(buffer, start)
    }
}

impl Content for &[u8] {
    fn fill(&self, start: u64, buffer: &mut [u8]) -> io::Result<()> {
        io::Read::read_exact(&mut self.get(start as usize..).unwrap_or_default(), buffer)
    }
}

pub(crate) fn require(is_as_listed: bool) -> io::Result<()> {
    match is_as_listed {
        true => Ok(()),
        false => Err(io::ErrorKind::InvalidData.into()),
    }
}

/// Whether reading failed because the bytes were not those that the manifest lists.
pub(crate) fn is_mismatch(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof
    )
}

/// Gives the bytes of a start and a length, and does whatever else is to be done with them.
type Pieces<'a> = &'a (dyn Fn(u64, u64) -> io::Result<Vec<u8>> + Sync);

/// Asks once for each piece of `size` bytes, in any order and on any thread.
pub(crate) fn digest(size: u64, pieces: Pieces<'_>) -> io::Result<Digest> {
    if size <= PIECE {
        return Ok(blake3::hash(&pieces(0, size)?).into());
    }
    let (left, right) = halves(0, size, pieces)?;
    Ok(hazmat::merge_subtrees_root(&left, &right, Mode::Hash).into())
}

fn halves(start: u64, size: u64, pieces: Pieces<'_>) -> io::Result<(ChainingValue, ChainingValue)> {
    let split = hazmat::left_subtree_len(size);
    let (left, right) = rayon::join(
        || subtree(start, split, pieces),
        || subtree(start + split, size - split, pieces),
    );
    Ok((left?, right?))
}

fn subtree(start: u64, size: u64, pieces: Pieces<'_>) -> io::Result<ChainingValue> {
    if size <= PIECE {
        let mut hasher = blake3::Hasher::new();
        hasher.set_input_offset(start).update(&pieces(start, size)?);
        return Ok(hasher.finalize_non_root());
    }
    let (left, right) = halves(start, size, pieces)?;
    Ok(hazmat::merge_subtrees_non_root(&left, &right, Mode::Hash))
}

#[test]
fn pieces_give_the_digest_of_the_whole() {
    let mut random = fastrand::Rng::with_seed(1);
    let bytes: Vec<u8> = (0..6 * PIECE).map(|_| random.u8(..)).collect();
    for size in
        (0..6).flat_map(|pieces| [0, 1, 1024, 1025, PIECE - 1].map(|more| pieces * PIECE + more))
    {
        let whole = &bytes[..size as usize];
        let found = digest(size, &|start, length| whole.piece(start, length));
        assert_eq!(found.unwrap(), blake3::hash(whole).into(), "{size}");
    }
}
