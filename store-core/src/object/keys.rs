//! Looking for secret keys in an object that is about to leave its store.

use std::io;
use std::path::Path;

use rayon::prelude::*;

use crate::secrets::key::{LONGEST, find};
use crate::tree::content::Content;
use crate::{Error, IoContext, ObjectId, Publisher, Result, TreePath, disk};

pub(crate) const BLOCK: u64 = 1 << 20;

/// Whether a file holds any key, or else the bare `digits` of one that is known.
pub(crate) fn is_in_file(path: &Path, digits: Option<&str>) -> io::Result<bool> {
    let file = disk::open_regular(path)?;
    let size = file.metadata()?.len();
    for start in (0..size).step_by(BLOCK as usize) {
        let bytes = file.piece(start, (size - start).min(BLOCK + LONGEST))?;
        let bare = digits.and_then(|digits| memchr::memmem::find(&bytes, digits.as_bytes()));
        if bare.is_some() || find(&bytes).is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Publisher<'_> {
    /// Before an object is published, since an earlier rstore took keys in. `digits` are the
    /// signer's own.
    pub(crate) fn require_no_key(&self, id: &ObjectId, digits: Option<&str>) -> Result<()> {
        let (manifest, top) = (self.store.manifest(id)?, self.store.path(id));
        let files: Vec<&TreePath> = manifest.files().map(|(path, _)| path).collect();
        files.par_iter().with_max_len(64).try_for_each(|path| {
            let path = path.under(&top);
            match is_in_file(&path, digits).doing("read", &path)? {
                false => Ok(()),
                true => Err(Error::NotThere {
                    problem: format!("refusing to publish {}: it holds a secret key", path.display()),
                    hint: "everyone could read it there, so make a new key; then build or install this again without it".to_owned(),
                }),
            }
        })
    }
}
