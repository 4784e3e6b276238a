//! One repository's files: the top one by its signature, and the others by the hashes in that.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use rstore_core::Limited;
use rstore_derivations::Repository;
use sha2::Digest;

use super::distrust::Distrust;
use super::openpgp::Keyring;
use crate::Solver;
use crate::error::AnyError;

/// Debian's whole index is a twentieth of this.
const MAX_INDEX: u64 = 1 << 30;
/// For what is read into memory before anything vouches for it.
const MAX_SIGNED: u64 = 16 << 20;

pub(super) struct Remote<'a> {
    pub solver: &'a Solver<'a>,
    pub repository: &'a Repository,
    /// None if the recipe says that it is unsigned.
    pub keyring: Option<Keyring>,
}

/// A file's hash in hex, as a signed file gives it.
pub(super) enum Hash<'a> {
    Sha256(&'a str),
    Sha512(&'a str),
}

impl Remote<'_> {
    pub fn fetch(&self, name: &str) -> Result<File, AnyError> {
        self.solver.fetch_index(&self.repository.url_of(name))
    }

    /// A file whose signature lies beside it, and who signed it.
    pub fn read_signed(
        &self,
        keyring: &Keyring,
        name: &str,
        suffix: &str,
    ) -> Result<(Vec<u8>, String), AnyError> {
        let data = whole(self.fetch(name)?, name)?;
        let signature = self.fetch(&format!("{name}{suffix}")).map_err(|error| {
            Distrust::new(
                format!("{name} has no signature: {error}"),
                "if its owner signs nothing, list the repository in the recipe's `unsigned`",
            )
        })?;
        let signer = keyring.verify(&data, &whole(signature, name)?, name)?;
        Ok((data, signer))
    }
}

pub(super) fn whole(file: File, name: &str) -> io::Result<Vec<u8>> {
    let refusal = format!("{name} holds over {} MiB", MAX_SIGNED >> 20);
    let mut bytes = Vec::new();
    Limited::new(file, MAX_SIGNED, refusal).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Hash<'_> {
    pub fn require_of(&self, file: &mut File, name: &str) -> Result<(), AnyError> {
        let (found, signed) = match self {
            Self::Sha256(signed) => (hex_of::<sha2::Sha256>(file)?, signed),
            Self::Sha512(signed) => (hex_of::<sha2::Sha512>(file)?, signed),
        };
        file.rewind()?;
        if found.eq_ignore_ascii_case(signed.trim()) {
            return Ok(());
        }
        let problem = format!("{name} has the hash {found}, and what was signed has {signed}");
        Err(Distrust::changed(problem).into())
    }
}

fn hex_of<D: Digest>(file: &mut File) -> io::Result<String> {
    let (mut hasher, mut block) = (D::new(), vec![0; 256 << 10]);
    while let count @ 1.. = file.read(&mut block)? {
        hasher.update(&block[..count]);
    }
    let digest = hasher.finalize();
    Ok(digest.iter().map(|byte| format!("{byte:02x}")).collect())
}

pub(super) fn unpacked(file: File, name: &str) -> io::Result<BufReader<impl Read + use<>>> {
    let opened: Box<dyn Read> = match name.rsplit(['.', '/']).next() {
        Some("gz") => Box::new(flate2::read::MultiGzDecoder::new(file)),
        Some("xz") => Box::new(lzma_rust2::XzReader::new(BufReader::new(file), true)),
        Some("zst") => Box::new(zstd::Decoder::new(file)?),
        Some("xml" | "Packages") => Box::new(file),
        _ => {
            let problem = format!("{name} is in none of gzip, xz and zstd");
            return Err(io::Error::other(problem));
        }
    };
    let refusal = format!("{name} holds over {} GiB", MAX_INDEX >> 30);
    Ok(BufReader::new(Limited::new(opened, MAX_INDEX, refusal)))
}
