//! A cache in a folder.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::{Stored, Transport};
use crate::disk;

pub struct Folder(PathBuf);

impl Folder {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }
}

impl Transport for Folder {
    fn path(&self, file: &str) -> Option<PathBuf> {
        Some(self.0.join(file))
    }

    fn get(&self, file: &str, range: Range<u64>) -> io::Result<Option<Vec<u8>>> {
        let Some(mut file) = disk::if_present(File::open(self.0.join(file)))? else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        file.seek(io::SeekFrom::Start(range.start))?;
        file.take(range.end - range.start).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    fn put(&self, file: &str, bytes: Vec<u8>) -> io::Result<()> {
        let path = self.0.join(file);
        // A group that may write to the top folder may write to all.
        let mode = self
            .0
            .metadata()
            .map_or(0o755, |top| top.permissions().mode() & 0o2775);
        let made = disk::create_folders(path.parent().unwrap_or(&self.0), mode);
        made.and_then(|()| disk::write_atomically(&path, &bytes))
            .map_err(|error| match error {
                crate::Error::Io { source, .. } => source,
                other => io::Error::other(other),
            })
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Stored>> {
        let stored = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            // Another process may have renamed it meanwhile.
            let Some(about) = disk::if_present(entry.metadata())? else {
                return Ok(None);
            };
            Ok(Some(Stored {
                name: entry.file_name().to_string_lossy().into_owned(),
                size: about.len(),
                written: about.modified()?,
            }))
        };
        let entries = disk::if_present(fs::read_dir(self.0.join(folder)))?;
        let entries = entries.into_iter().flatten().map(stored);
        entries.filter_map(Result::transpose).collect()
    }

    fn remove(&self, file: &str) -> io::Result<()> {
        disk::if_present(fs::remove_file(self.0.join(file))).map(drop)
    }
}
