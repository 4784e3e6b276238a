//! Links such as `result`.
//!
//! A link has two traces in the store. One says where it was made. The other, its anchor, is a
//! hard link to the link itself, whose count of names shows that it lives on under any name.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::host;
use crate::Roots;
use crate::{Error, IoContext, ObjectId, Result, disk};

impl Roots<'_> {
    /// Points `link` at an object, which is then a root for as long as the link says so.
    pub fn link(&self, link: &Path, id: &ObjectId) -> Result<()> {
        let link = std::path::absolute(link).doing("find", link)?;
        if link
            .symlink_metadata()
            .is_ok_and(|found| !found.is_symlink())
        {
            return Err(std::io::Error::other("it exists and is not a link"))
                .doing("replace", link);
        }
        if !self.hold(id)? {
            return Err(Error::Missing(id.clone()));
        }
        // The name says what to keep, should the collector be unable to read the link.
        let place = blake3::hash(link.as_os_str().as_bytes()).to_hex();
        let name = format!("{id}@{}@{}", &place[..8], host());
        let root = self.store.layout.link_roots().join(name);
        // The collector drops a root whose link is missing, so it must see both or neither.
        let _no_collection = self.pause_collection()?;
        self.store.create_parent(&root)?;
        for (path, target) in [(&root, &link), (&link, &self.store.path(id))] {
            if fs::read_link(path).ok().as_ref() != Some(target) {
                disk::link_atomically(path, target)?;
            }
        }
        self.anchor(&link, id)
    }

    /// A link on another file system gets no anchor, and the collector searches for it.
    fn anchor(&self, link: &Path, id: &ObjectId) -> Result<()> {
        let inode = link.symlink_metadata().doing("read", link)?.ino();
        let anchor = self.store.layout.anchor(id, inode);
        self.store.create_parent(&anchor)?;
        if fs::hard_link(link, &anchor).is_err() {
            return Ok(());
        }
        // BeeGFS can make a symlink instead, and report success.
        match anchor.symlink_metadata().doing("read", &anchor)?.ino() == inode {
            true => disk::flush_parent(&anchor),
            false => disk::remove_tree(&anchor),
        }
    }
}
