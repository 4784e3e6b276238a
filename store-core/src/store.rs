//! Opening a store and reading its objects. A reader needs no write access and no database.
//!
//! Each other job is a type that borrows the store, such as `store.records()` or `store.collector()`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, OnceLock};

use serde::Serialize;

use crate::format::{self, Format};
use crate::fs::clock;
use crate::fs::read::{read, read_json};
use crate::held::ProcessRoots;
use crate::tree::relocate::Form;
use crate::{
    Error, IoContext, Layout, Manifest, ObjectId, ObjectRecord, Result, StoreName, cbor, disk,
};

pub struct Store {
    pub(crate) layout: Layout,
    /// The group that works in this store.
    pub(crate) group: Option<u32>,
    pub(crate) index: Mutex<Option<rusqlite::Connection>>,
    pub(crate) passing_twins: PassingTwins,
    pub(crate) held: Mutex<Option<ProcessRoots>>,
    pub(crate) upstream: Option<Box<Upstream>>,
}

pub(crate) struct Upstream {
    pub store: Store,
    /// Those whose links and leases this process has seen to.
    pub settled: Mutex<HashSet<ObjectId>>,
    /// Links that led nowhere when this process first looked.
    pub lost: OnceLock<BTreeSet<ObjectId>>,
    pub unleased: AtomicBool,
}

/// Twins of borrowed objects that their own store lacks. They last as long as this process.
#[derive(Default)]
pub(crate) struct PassingTwins(pub Mutex<HashMap<ObjectId, PathBuf>>);

impl Drop for PassingTwins {
    fn drop(&mut self) {
        // The collector removes what is left.
        for twin in self
            .0
            .get_mut()
            .into_iter()
            .flat_map(|twins| twins.values())
        {
            let _ = disk::remove_tree(twin);
        }
    }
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

    /// Whether `open` would make a store. Fails if that would be among someone's files.
    pub fn would_be_new(root: &Path) -> Result<bool> {
        let is_new = !Layout::new(root).is_made();
        let is_ours = |name: &String| name == "config.toml" || name == "lost+found";
        if is_new && !disk::names_in(root)?.iter().all(is_ours) {
            return Err(Error::NotThere {
                problem: format!("{} is not a store", root.display()),
                hint: "check --store and RSTORE_ROOT".to_owned(),
            });
        }
        Ok(is_new)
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

    /// Seconds since 1970 by the file system's clock, for what another host will judge.
    pub fn now(&self) -> Result<u64> {
        // Any user may touch the folder of leases, and that needs no room on the disk.
        let leases = self.layout.leases();
        clock::by_touching(if leases.is_dir() {
            &leases
        } else {
            self.layout.root()
        })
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

    pub fn object_record(&self, id: &ObjectId) -> Result<ObjectRecord> {
        let record = read(&self.layout.object_record(id), cbor::decode)?;
        let record = record.or_else(|| self.upstream()?.object_record(id).ok());
        record.ok_or_else(|| match self.contains(id) {
            true => Error::Damaged {
                path: self.layout.object_record(id),
                reason: "it is missing".to_owned(),
            },
            false => Error::Missing(id.clone()),
        })
    }

    pub fn write_json(&self, path: &Path, value: &impl Serialize) -> Result<()> {
        let text = serde_json::to_vec_pretty(value).doing("write", path)?;
        self.write_file(path, &text)
    }

    pub(crate) fn open_leases(&self) -> Result<()> {
        self.create_parent(&self.layout.leases())?;
        disk::create_folders(&self.layout.leases(), 0o1777)
    }

    /// Takes the store at `root` as this one's upstream, and trusts its records.
    pub fn set_upstream(&mut self, root: &Path) -> Result<()> {
        if !Layout::new(root).is_made() {
            return Err(Error::NotThere {
                problem: format!("the upstream {} is not a store that you can read", root.display()),
                hint: "name the folder that holds the site's `format` file; it is `upstream` in config.toml".to_owned(),
            });
        }
        let store = Self::open(root)?;
        if store.layout.root() == self.layout.root() {
            return Err(Error::NotThere {
                problem: format!("{} cannot be its own upstream", root.display()),
                hint: "name your own store with --store or RSTORE_ROOT".to_owned(),
            });
        }
        self.upstream = Some(Box::new(Upstream {
            store,
            settled: Mutex::default(),
            lost: OnceLock::new(),
            unleased: AtomicBool::new(false),
        }));
        Ok(())
    }

    pub fn upstream(&self) -> Option<&Store> {
        Some(&self.upstream.as_ref()?.store)
    }

    /// The store in which an object's files lie, if that is not this one.
    pub(crate) fn lender(&self, id: &ObjectId) -> Option<Store> {
        match fs::read_link(self.layout.object(id)) {
            Ok(target) => Some(Self::at(Layout::new(target.parent()?.parent()?))),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                let upstream = self.upstream().filter(|upstream| upstream.contains(id))?;
                upstream
                    .lender(id)
                    .or_else(|| Some(Self::at(upstream.layout.clone())))
            }
            Err(_) => None,
        }
    }

    pub fn is_borrowed(&self, id: &ObjectId) -> bool {
        self.layout.object(id).is_symlink()
    }

    /// The form of the files at `path(id)`, which name the store that they lie in.
    pub(crate) fn form_of(&self, id: &ObjectId) -> Form {
        let lender = self.lender(id);
        Form::on_disk(&lender.as_ref().unwrap_or(self).layout.objects(), id.hash)
    }

    /// In this order, an interrupted collection leaves no object without its references.
    pub(crate) fn referrers_first(&self, mut dead: BTreeSet<ObjectId>) -> Vec<ObjectId> {
        let mut order = Vec::new();
        let mut stack: Vec<(ObjectId, bool)> = dead.iter().map(|id| (id.clone(), false)).collect();
        while let Some((id, expanded)) = stack.pop() {
            if expanded {
                order.push(id);
            } else if dead.remove(&id) {
                let references = self.object_record(&id).map(|record| record.references);
                stack.push((id, true));
                stack.extend(references.into_iter().flatten().map(|below| (below, false)));
            }
        }
        order.reverse();
        order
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
        loop {
            if let Err(error) = disk::create_file(path, mode)
                && error.kind() != std::io::ErrorKind::AlreadyExists
                && !path.exists()
            {
                return Err(error).doing("create", path);
            }
            match fs::File::options().read(true).append(true).open(path) {
                // Another process has removed it in between, as one does that finds a build done.
                Err(error)
                    if error.kind() == std::io::ErrorKind::NotFound && !path.is_symlink() => {}
                opened => return opened.doing("open", path),
            }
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
