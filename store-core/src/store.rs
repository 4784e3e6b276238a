//! Opening a store and reading its objects. A reader needs no write access and no database.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::format::{self, Format};
use crate::object::index::Index;
use crate::records::read_json;
use crate::roots::ProcessRoots;
use crate::upstream::{PassingTwins, Upstream};
use crate::{
    Error, IoContext, Layout, Manifest, ObjectId, ObjectRecord, Result, StoreName, cbor, disk,
};

pub struct Store {
    pub(crate) layout: Layout,
    /// The group that works in this store.
    pub(crate) group: Option<u32>,
    pub(crate) index: Mutex<Option<Index>>,
    pub(crate) passing_twins: PassingTwins,
    pub(crate) held: Mutex<Option<ProcessRoots>>,
    pub(crate) upstream: Option<Box<Upstream>>,
}

impl Store {
    /// Opens the store at `root`, and makes it if there is none.
    pub fn open(root: &Path) -> Result<Self> {
        let layout = Layout::new(resolved(root)?);
        let create = || {
            format::check_location(&layout)?;
            disk::create_folders(layout.root(), 0o755)?;
            let format = Format::create(&layout)?;
            // Whoever builds on this store needs them.
            Self::at(layout.clone()).open_leases().map(|()| format)
        };
        let format = match Format::read(&layout)? {
            Some(format) => format,
            // Another process may have made it meanwhile.
            None => create().or_else(|error| Format::read(&layout)?.ok_or(error))?,
        };
        Ok(Self {
            group: read_json(&layout.group())?,
            ..Self::at(Layout::new(format.location()))
        })
    }

    /// A store that is known to be there.
    pub(crate) fn at(layout: Layout) -> Self {
        Self {
            layout,
            group: None,
            index: Mutex::default(),
            passing_twins: PassingTwins::default(),
            held: Mutex::default(),
            upstream: None,
        }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// In this store, but for an object of the upstream's that has yet to be borrowed.
    pub fn path(&self, id: &ObjectId) -> PathBuf {
        let own = self.layout.object(id);
        match self.upstream() {
            Some(upstream) if own.symlink_metadata().is_err() && upstream.contains(id) => {
                upstream.path(id)
            }
            _ => own,
        }
    }

    /// Whether it is here or can be borrowed.
    pub fn contains(&self, id: &ObjectId) -> bool {
        self.path(id).exists()
    }

    /// Makes this host forget which objects and records it found missing. NFS remembers that
    /// until it sees their folder change, and opening a folder makes it ask.
    pub fn look_again(&self) {
        let records = self.layout.record_folders().into_iter();
        for folder in records.chain([self.layout.objects()]) {
            // Each above it too, since a folder itself may have been missing.
            let inside = folder
                .ancestors()
                .take_while(|it| it.starts_with(self.layout.root()));
            Vec::from_iter(inside)
                .iter()
                .rev()
                .for_each(|it| drop(fs::read_dir(it)));
        }
    }

    pub fn objects(&self) -> Result<BTreeSet<ObjectId>> {
        let names = disk::names_in(&self.layout.objects())?;
        Ok(names.iter().flat_map(|name| name.parse()).collect())
    }

    /// The object that a path lies in, through any links such as `result`.
    pub fn object_at(&self, path: &Path) -> Option<ObjectId> {
        let objects = fs::canonicalize(self.layout.objects()).unwrap_or(self.layout.objects());
        // The outermost first: a link inside an object may lead into another.
        let outwards: Vec<&Path> = path.ancestors().collect();
        outwards.into_iter().rev().find_map(|ancestor| {
            let real = fs::canonicalize(ancestor).ok()?;
            if let Ok(inside) = real.strip_prefix(&objects) {
                return inside.iter().next()?.to_str()?.parse().ok();
            }
            // A borrowed object really lies in another store.
            real.ancestors().find_map(|top| {
                let id: ObjectId = top.file_name()?.to_str()?.parse().ok()?;
                (fs::canonicalize(self.path(&id)).ok()? == top).then_some(id)
            })
        })
    }

    /// As `object_at`, for a path that is known to lead through no link.
    pub(crate) fn object_named_in(&self, path: &Path) -> Option<ObjectId> {
        let name = path
            .strip_prefix(self.layout.objects())
            .ok()?
            .iter()
            .next()?;
        name.to_str()?.parse().ok()
    }

    pub fn manifest(&self, id: &ObjectId) -> Result<Manifest> {
        Ok(self.manifest_and_record(id)?.0)
    }

    /// With the record that the object ought to have.
    pub(crate) fn manifest_and_record(&self, id: &ObjectId) -> Result<(Manifest, ObjectRecord)> {
        if let Some(lender) = self.lender(id) {
            return lender.manifest_and_record(id);
        }
        let path = self.layout.manifest(id);
        let damaged = |reason: String| Error::Damaged {
            path: path.clone(),
            reason,
        };
        let bytes = match disk::if_present(fs::read(&path)).doing("read", &path)? {
            Some(bytes) => bytes,
            None if self.contains(id) => return Err(damaged("it is missing".to_owned())),
            None => return Err(Error::Missing(id.clone())),
        };
        let manifest: Manifest = cbor::decode_hashed(&bytes).map_err(damaged)?;
        let record = ObjectRecord::of_encoded(&manifest, &bytes);
        if record.id != *id {
            return Err(damaged("it does not have the object's hash".to_owned()));
        }
        manifest.validate().map_err(damaged)?;
        Ok((manifest, record))
    }

    /// These objects and all that they refer to. Needs only their records.
    pub fn closure<'a>(
        &self,
        tops: impl IntoIterator<Item = &'a ObjectId>,
    ) -> Result<BTreeSet<ObjectId>> {
        let mut closure = BTreeSet::new();
        let mut waiting: Vec<ObjectId> = tops.into_iter().cloned().collect();
        while let Some(id) = waiting.pop() {
            if !closure.contains(&id) {
                waiting.extend(self.object_record(&id)?.references);
                closure.insert(id);
            }
        }
        Ok(closure)
    }

    /// Makes a folder that all may read, and that whoever works in this store may write.
    pub fn create_folder(&self, path: &Path) -> Result<()> {
        disk::create_folders(path, if self.group.is_some() { 0o2775 } else { 0o755 })
    }

    /// Makes a folder that only those who work in this store may enter.
    pub fn create_private_folder(&self, path: &Path) -> Result<()> {
        disk::create_folders(path, self.private_mode())
    }

    /// Makes a package's compiler cache where no other user can run what a build leaves in it.
    pub fn open_compiler_cache(&self, name: &StoreName) -> Result<PathBuf> {
        let (all, cache) = (
            self.layout.compiler_caches(),
            self.layout.compiler_cache(name),
        );
        self.create_private_folder(&all)?;
        // It may have been made open. Only its owner can close it.
        let _ = disk::set_mode(&all, self.private_mode());
        self.create_folder(&cache).map(|()| cache)
    }

    fn private_mode(&self) -> u32 {
        if self.group.is_some() { 0o2770 } else { 0o700 }
    }

    /// Opens a file that whoever works in this store may add to, making it if need be.
    pub fn open_to_append(&self, path: &Path) -> Result<fs::File> {
        self.create_parent(path)?;
        let mode = if self.group.is_some() { 0o664 } else { 0o644 };
        match disk::create_file(path, mode) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists && !path.exists() => {
                Err(error).doing("create", path)
            }
            _ => fs::File::options()
                .read(true)
                .append(true)
                .open(path)
                .doing("open", path),
        }
    }

    pub(crate) fn create_parent(&self, path: &Path) -> Result<()> {
        path.parent()
            .map_or(Ok(()), |parent| self.create_folder(parent))
    }

    pub(crate) fn write_file(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.create_parent(path)?;
        disk::write_atomically(path, bytes)
    }
}

/// The real path that `root` has, or would have once made.
fn resolved(root: &Path) -> Result<PathBuf> {
    let root = std::path::absolute(root).doing("find", root)?;
    match (fs::canonicalize(&root), root.parent(), root.file_name()) {
        (Err(error), Some(parent), Some(name)) if error.kind() == std::io::ErrorKind::NotFound => {
            Ok(resolved(parent)?.join(name))
        }
        (result, ..) => result.doing("open", &root),
    }
}
