//! Reading the files of a collection out of an archive, into memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use rstore_derivations::Entry;
use tar::EntryType;

use crate::error::AnyError;

const MAX_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 100_000;

pub(super) type Files = BTreeMap<PathBuf, Entry>;

#[derive(Default)]
struct Reader {
    files: Files,
    bytes: u64,
}

/// Knows the format by its first bytes, since a URL need not say.
pub(super) fn read(file: &Path) -> Result<Files, AnyError> {
    let (mut input, mut reader) = (BufReader::new(File::open(file)?), Reader::default());
    match input.fill_buf()? {
        [b'P', b'K', 3, 4, ..] => reader.zip(input)?,
        [0x1f, 0x8b, ..] => reader.tar(flate2::read::MultiGzDecoder::new(input))?,
        [0x28, 0xb5, 0x2f, 0xfd, ..] => reader.tar(zstd::Decoder::new(input)?)?,
        [0xfd, b'7', b'z', b'X', ..] => reader.tar(lzma_rust2::XzReader::new(input, true))?,
        [b'B', b'Z', b'h', _, b'1', ..] => reader.tar(bzip2::read::MultiBzDecoder::new(input))?,
        start if start.get(257..262) == Some(b"ustar") => reader.tar(input)?,
        _ => return Err("it is neither a tar nor a zip archive".into()),
    }
    Ok(reader.files)
}

/// Forges and `tar -c FOLDER` put everything into one folder.
pub(super) fn without_top_folder(files: Files) -> Files {
    let first = files.keys().next().and_then(|path| path.iter().next());
    let top = PathBuf::from(first.unwrap_or_default());
    match (files.keys()).all(|path| path.starts_with(&top) && *path != top) {
        true => inside(files, &top),
        false => files,
    }
}

pub(super) fn inside(files: Files, folder: &Path) -> Files {
    let folder = plain(folder);
    let moved =
        |(path, entry): (PathBuf, Entry)| Some((path.strip_prefix(&folder).ok()?.into(), entry));
    files.into_iter().filter_map(moved).collect()
}

/// One that leads outside stays as it is, for the collection to refuse.
fn plain(path: &Path) -> PathBuf {
    let parts = path.components();
    parts.filter(|part| *part != Component::CurDir).collect()
}

impl Reader {
    fn tar(&mut self, input: impl Read) -> Result<(), AnyError> {
        for member in tar::Archive::new(input).entries()? {
            let mut member = member?;
            let (path, target) = (plain(&member.path()?), member.link_name()?);
            let entry = match (member.header().entry_type(), target) {
                (EntryType::Directory | EntryType::XGlobalHeader, _) => continue,
                (EntryType::Symlink, Some(target)) => Entry::Link(target.into_owned()),
                (EntryType::Link, Some(target)) => match self.files.get(&plain(&target)) {
                    Some(Entry::File { bytes, executable }) => {
                        let (bytes, mode) = (bytes.to_vec(), u32::from(*executable) << 6);
                        self.file(&bytes[..], mode)?
                    }
                    _ => return Err(format!("{path:?} is a link to no file").into()),
                },
                (EntryType::Regular, _) => {
                    let mode = member.header().mode()?;
                    self.file(&mut member, mode)?
                }
                _ => return Err(format!("{path:?} is not a file, a folder or a link").into()),
            };
            self.add(path, entry)?;
        }
        Ok(())
    }

    fn zip(&mut self, input: BufReader<File>) -> Result<(), AnyError> {
        let mut archive = zip::ZipArchive::new(input)?;
        for number in 0..archive.len() {
            let mut member = archive.by_index(number)?;
            let path = plain(Path::new(std::str::from_utf8(member.name_raw())?));
            if member.is_dir() || path.starts_with("__MACOSX") {
                continue;
            }
            let (mode, is_link) = (member.unix_mode().unwrap_or(0), member.is_symlink());
            let entry = match self.file(&mut member, mode)? {
                Entry::File { bytes, .. } if is_link => {
                    Entry::Link(std::str::from_utf8(&bytes)?.into())
                }
                file => file,
            };
            self.add(path, entry)?;
        }
        Ok(())
    }

    fn file(&mut self, input: impl Read, mode: u32) -> Result<Entry, AnyError> {
        let mut bytes = Vec::new();
        let room = MAX_BYTES - self.bytes;
        self.bytes += input.take(room + 1).read_to_end(&mut bytes)? as u64;
        if self.bytes > MAX_BYTES {
            return Err(format!("it holds over {} MiB", MAX_BYTES >> 20).into());
        }
        Ok(Entry::File {
            bytes: bytes.into(),
            executable: mode & 0o100 != 0,
        })
    }

    fn add(&mut self, path: PathBuf, entry: Entry) -> Result<(), AnyError> {
        self.files.insert(path, entry);
        match self.files.len() > MAX_FILES {
            true => Err(format!("it holds over {MAX_FILES} files").into()),
            false => Ok(()),
        }
    }
}
