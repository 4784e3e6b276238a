//! The one way into the store: stage, flush, rename, flush the folder.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
use rayon::prelude::*;

use crate::object::index;
use crate::object::verify;
use crate::tree::content::{self, Content};
use crate::tree::manifest::{File, Keyed, Node};
use crate::tree::relocate::{Form, Relocated};
use crate::tree::skeleton;
use crate::tree::skeleton::FILE_TIME;
use crate::{
    ContentHash, Error, IoContext, Manifest, ObjectId, ObjectRecord, Result, Store, TreePath, disk,
};

/// Up to this many entries are flushed one by one, so as not to wait for other builds' data.
const FEW_ENTRIES: usize = 64;

/// The disk is set to work on a large file each time that this much of it is written.
const FLUSH_AHEAD: u64 = 4 << 20;

/// Opens each file of a manifest. What it gives is not trusted.
type Contents<'a> = &'a (dyn Fn(&TreePath, &File) -> io::Result<Box<dyn Content + 'a>> + Sync);

/// Puts trees into the store.
#[derive(Clone, Copy)]
pub struct Publisher<'a> {
    pub(crate) store: &'a Store,
}

impl Store {
    pub fn publisher(&self) -> Publisher<'_> {
        Publisher { store: self }
    }
}

impl Publisher<'_> {
    /// Adds a user's file or tree, by default under its own name.
    pub fn add_path(&self, path: &Path, name: Option<crate::StoreName>) -> Result<ObjectId> {
        let wrong = |problem: String, hint: &str| Error::NotThere {
            problem,
            hint: hint.to_owned(),
        };
        let tree = path
            .canonicalize()
            .doing("read", path)
            .map_err(|error| wrong(error.to_string(), "check the path"))?;
        if self.store.layout.root().starts_with(&tree) {
            return Err(wrong(
                format!("{} holds the store itself", tree.display()),
                "add a folder beside the store",
            ));
        }
        let own = path.file_name().or(tree.file_name()).unwrap_or_default();
        let name = name.unwrap_or_else(|| crate::StoreName::lossy(&own.to_string_lossy()));
        self.add(&Manifest::of_tree(&tree, name)?, &tree)
    }

    /// Copies in the tree that `manifest` lists. Nothing in the store shares an inode with it.
    ///
    /// A damaged copy of the object that is already there is replaced.
    pub fn add(&self, manifest: &Manifest, tree: &Path) -> Result<ObjectId> {
        self.publish(manifest, &|path, _| {
            Ok(Box::new(disk::open_regular(&path.under(tree))?))
        })
    }

    pub(crate) fn publish(&self, manifest: &Manifest, contents: Contents<'_>) -> Result<ObjectId> {
        self.publish_like(manifest, None, contents)
    }

    /// `like` is an object that may have many of the same symlinks.
    pub(crate) fn publish_like(
        &self,
        manifest: &Manifest,
        like: Option<&ObjectId>,
        contents: Contents<'_>,
    ) -> Result<ObjectId> {
        let encoded = manifest.encode();
        let id = ObjectId {
            hash: ContentHash::of_encoded(&encoded),
            name: manifest.name.clone(),
        };
        let present = self.store.roots().hold(&id)?;
        if present && self.store.verifier().verify(&id)?.is_empty() {
            // Whoever put it there may have been killed just afterwards.
            disk::flush(&self.store.layout.objects())?;
            self.store
                .index()
                .index_object(&id, &manifest.by_sharing_key(id.hash))?;
            return Ok(id);
        }
        // A link to what the upstream has collected is not present, and still in the way.
        let replace = present || self.store.is_borrowed(&id);
        self.write_object(manifest, encoded, like, replace, contents)
    }

    /// With `replace`, it takes the place of a damaged copy or a borrowed one.
    pub(crate) fn write_object(
        &self,
        manifest: &Manifest,
        encoded: Vec<u8>,
        like: Option<&ObjectId>,
        replace: bool,
        contents: Contents<'_>,
    ) -> Result<ObjectId> {
        let record = ObjectRecord::of_encoded(manifest, &encoded);
        let id = record.id.clone();
        for reference in &manifest.references {
            if !self.store.roots().hold(reference)? {
                return Err(Error::Missing(reference.clone()));
            }
        }
        // These come first, so that no object is ever without them.
        self.store
            .write_file(&self.store.layout.manifest(&id), &encoded)?;
        drop(encoded);
        self.store.records().record_object(&record)?;
        let files = manifest.by_sharing_key(id.hash);
        self.place_tree(manifest, &self.store.layout.object(&id), replace, |stage| {
            skeleton::create(
                manifest,
                stage,
                like.map(|id| self.store.path(id)).as_deref(),
            )?;
            self.write_files(&id, &files, stage, contents)
        })?;
        if replace {
            self.discard(&self.store.layout.twin(&id))?;
        }
        self.store.index().index_object(&id, &files)?;
        Ok(id)
    }

    /// Makes a manifest's tree appear at `destination`, whole or not at all.
    pub(crate) fn place_tree(
        &self,
        manifest: &Manifest,
        destination: &Path,
        replace: bool,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let folder = destination.parent().unwrap_or(destination);
        self.store.create_folder(folder)?;
        // In the same folder: moving a read-only directory to another needs write access to it.
        let stage = self.store.roots().temporary_in(folder)?;
        let placed = (|| {
            fill(&stage)?;
            self.finish_tree(manifest, &stage)?;
            self.rename_into_place(&stage, destination, replace)?;
            disk::flush(folder)
        })();
        let cleared = disk::remove_tree(&stage);
        placed.and(cleared)
    }

    fn rename_into_place(&self, stage: &Path, destination: &Path, replace: bool) -> Result<()> {
        if replace {
            let exchange = RenameFlags::RENAME_EXCHANGE;
            match renameat2(AT_FDCWD, stage, AT_FDCWD, destination, exchange) {
                // Network file systems cannot exchange.
                Err(Errno::EINVAL | Errno::ENOENT) => self.discard(destination)?,
                other => return other.doing("replace", destination),
            }
        }
        match fs::rename(stage, destination) {
            // Another writer was first, with the same content.
            Err(_) if destination.is_dir() => Ok(()),
            other => other.doing("publish", destination),
        }
    }

    /// Removes a published tree, which no reader then finds half gone.
    pub(crate) fn discard(&self, path: &Path) -> Result<()> {
        let aside = self
            .store
            .roots()
            .temporary_in(path.parent().unwrap_or(path))?;
        disk::if_present(fs::rename(path, &aside)).doing("remove", path)?;
        disk::remove_tree(&aside)
    }

    fn write_files(
        &self,
        id: &ObjectId,
        files: &[Keyed<'_>],
        stage: &Path,
        contents: Contents<'_>,
    ) -> Result<()> {
        let mut alike: Vec<&[Keyed<'_>]> = files.chunk_by(|a, b| a.key == b.key).collect();
        // In the manifest's order, which is that of a folder on disk and of a cache's chunks.
        alike.par_sort_unstable_by_key(|group| group[0].position);
        let on_disk = Form::on_disk(&self.store.layout.objects(), id.hash);
        let write_group = |(group, copies): (&&[Keyed<'_>], Vec<PathBuf>)| {
            let file = group[0].file;
            let is_sound = |copy: &PathBuf| verify::check_file(copy, file, &on_disk).is_none();
            let mut original: Option<PathBuf> = copies.into_iter().find(is_sound);
            for Keyed { path, .. } in *group {
                let place = path.under(stage);
                if original.as_ref().is_some_and(|it| hard_link(it, &place)) {
                    continue;
                }
                let written = match &original {
                    // A pull has not fetched what the store already holds.
                    Some(sound) if let Ok(input) = file.open(sound, &on_disk) => {
                        write_checked(&input, file, &on_disk, &place)
                    }
                    _ => contents(path, file)
                        .and_then(|input| write_checked(&*input, file, &on_disk, &place)),
                };
                written.or_else(|error| match content::is_mismatch(&error) {
                    true => Err(Error::WrongContent {
                        object: id.clone(),
                        path: path.as_path().to_owned(),
                    }),
                    false => Err(error).doing("store", path.under(&self.store.path(id))),
                })?;
                original = Some(place);
            }
            Ok(())
        };
        alike.chunks(index::BATCH).try_for_each(|groups| {
            let copies = self
                .store
                .index()
                .find_files(groups.iter().map(|group| group[0].key))?;
            let groups = groups.par_iter().zip(copies).with_max_len(256);
            groups.try_for_each(write_group)
        })
    }

    fn finish_tree(&self, manifest: &Manifest, stage: &Path) -> Result<()> {
        // Only its owner can make a folder writable, and a colleague must collect it.
        let mode = if self.store.group.is_some() {
            0o575
        } else {
            0o555
        };
        for path in manifest.folders() {
            let place = path.under(stage);
            skeleton::set_time(&place)?;
            disk::set_mode(&place, mode)?;
        }
        if manifest.entries.len() > FEW_ENTRIES {
            return disk::flush_tree(stage);
        }
        let entries = manifest.entries.iter().rev();
        entries
            .filter(|(_, node)| !matches!(node, Node::Symlink(_)))
            .try_for_each(|(path, _)| disk::flush(&path.under(stage)))
    }
}

/// False where the file system, the link limit or a collection refuses: the caller copies.
pub(crate) fn hard_link(original: &Path, link: &Path) -> bool {
    if fs::hard_link(original, link).is_err() {
        return false;
    }
    // BeeGFS can make a symlink instead, and report success.
    let regular = link.symlink_metadata().is_ok_and(|found| found.is_file());
    if !regular {
        let _ = fs::remove_file(link);
    }
    regular
}

/// Writes a file in `form`, and fails unless it has its digest.
pub(crate) fn write_checked(
    input: &dyn Content,
    file: &File,
    form: &Form,
    place: &Path,
) -> io::Result<()> {
    let output = disk::create_file(place, if file.executable { 0o555 } else { 0o444 })?;
    let output = Relocated::new(output, file.sites.as_deref(), form);
    let digest = content::digest(file.size, &|start, length| {
        let bytes = input.piece(start, length)?;
        output.write(start, &bytes)?;
        let end = start + length;
        if end > 0 && end.is_multiple_of(FLUSH_AHEAD) {
            output.start_flush(end - FLUSH_AHEAD..end);
        }
        Ok(bytes)
    })?;
    content::require(digest == file.digest)?;
    let output = output.into_file();
    output.set_modified(SystemTime::UNIX_EPOCH + FILE_TIME)?;
    // Network file systems report a full quota only here.
    Ok(nix::unistd::close(output)?)
}
