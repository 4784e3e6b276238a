//! An image as one squashfs file.

use std::io::{self, BufWriter, IntoInnerError};
use std::path::Path;

use backhand::compression::Compressor;
use backhand::{FilesystemCompressor, FilesystemWriter, NodeHeader};

use super::{Entry, FOLDER_MODE, Image};
use crate::{Result, disk};

/// The most that backhand writes. Past it, it panics.
const MAX_TARGET: usize = 255;

impl Image {
    /// One file to mount at the image's root. The same objects always give the same bytes.
    pub fn write_squashfs(&self, file: &Path) -> Result<()> {
        let header = |mode: u16| NodeHeader::new(mode, 0, 0, 1);
        disk::replace(file, |temporary| {
            let mut image = FilesystemWriter::default();
            // The one kind that every kernel reads.
            image.set_compressor(FilesystemCompressor::new(Compressor::Gzip, None)?);
            image.set_root_mode(FOLDER_MODE);
            for (path, entry) in self.entries() {
                match entry {
                    Entry::Folder => image.push_dir(path, header(FOLDER_MODE))?,
                    Entry::Link(target) if target.as_os_str().len() > MAX_TARGET => {
                        return Err(io::Error::other(format!(
                            "the link {} has a target of over {MAX_TARGET} bytes, which is the limit in a squashfs image; shorten it, or use --format oci",
                            path.display()
                        )));
                    }
                    Entry::Link(target) => image.push_symlink(target, path, header(0o777))?,
                    Entry::File(content) => {
                        let header = header(content.mode());
                        image.push_file(content, path, header)?;
                    }
                }
            }
            let mut output = BufWriter::new(disk::create_file(temporary, 0o644)?);
            image.write(&mut output)?;
            let output = output.into_inner().map_err(IntoInnerError::into_error)?;
            output.sync_all()
        })
    }
}
