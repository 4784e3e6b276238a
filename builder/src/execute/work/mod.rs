//! A build's work directory. It is `KEY-NAME` while it waits, and `KEY-OWNER-NAME` while in use,
//! so a rename is what takes it.

mod checkpoint;
mod listing;
mod owner;
mod resume;

use crate::execute::runner::Runner;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rstore_core::{BuildKey, IoContext, Result, Store, StoreName, disk};

pub(crate) use checkpoint::State;
use owner::{Owner, Pulse};
pub(crate) use resume::chain;

pub(crate) struct WorkDir {
    path: PathBuf,
    when_dropped: Fate,
    pulse: Option<Pulse>,
}

enum Fate {
    Remove,
    Keep,
    WaitAt(PathBuf),
}

/// The directory of an unfinished build, which is not ours yet.
struct Found {
    key: BuildKey,
    owner: Option<Owner>,
    path: PathBuf,
}

impl Runner<'_> {
    /// The folder of work directories. It is closed to other users, and no sandbox sees it.
    pub(crate) fn work_area(&self) -> Result<PathBuf> {
        let own = self.store.layout().work();
        let area = match &self.settings.build_dir {
            // Scratch space is shared between users and stores, and the locks are the store's.
            Some(dir) => {
                fs::create_dir_all(dir).doing("create", dir)?;
                let owner = BuildKey::of(&(&own, nix::unistd::geteuid().as_raw())).to_string();
                dir.canonicalize()
                    .doing("find", dir)?
                    .join(format!("rstore-{}", &owner[..12]))
            }
            None => own,
        };
        self.store.create_private_folder(&area)?;
        let found = area.symlink_metadata().doing("open", &area)?;
        let is_own = found.uid() == nix::unistd::geteuid().as_raw() && found.mode() & 0o007 == 0;
        if self.settings.build_dir.is_some() && !is_own {
            return Err(std::io::Error::other(
                "it is not a folder of yours that others cannot enter",
            ))
            .doing("build in", area);
        }
        Ok(area)
    }

    pub(crate) fn temporary_work_dir(&self) -> Result<WorkDir> {
        let work = WorkDir {
            path: self.store.roots().temporary_in(&self.work_area()?)?,
            when_dropped: Fate::Remove,
            pulse: None,
        };
        create_folder(&work.path)?;
        work.create_folders()?;
        Ok(work)
    }
}

impl Found {
    fn all(area: &Path, name: &StoreName) -> Result<Vec<Self>> {
        let suffix = format!("-{name}");
        let parse = |folder: &String| {
            let front = folder.strip_suffix(&suffix)?;
            let (key, owner) = match front.split_once('-') {
                Some((key, owner)) => (key, Some(Owner::parse(owner)?)),
                None => (front, None),
            };
            let (key, path) = (key.parse().ok()?, area.join(folder));
            Some(Self { key, owner, path })
        };
        Ok(disk::names_in(area)?.iter().filter_map(parse).collect())
    }
}

impl WorkDir {
    /// A name that nobody else uses. Nothing is there yet.
    fn named(area: &Path, name: &StoreName, key: BuildKey) -> Self {
        Self {
            path: area.join(format!("{key}-{}-{name}", Owner::new())),
            when_dropped: Fate::WaitAt(area.join(format!("{key}-{name}"))),
            pulse: None,
        }
    }

    fn create(mut self) -> Result<Self> {
        create_folder(&self.path)?;
        self.pulse = Some(Pulse::start(&self.path));
        self.create_folders()?;
        Ok(self)
    }

    /// None if another process was first, or is still writing there.
    fn take(mut self, found: &Found, is_silent: bool, store: &Store) -> Result<Option<Self>> {
        let taken = disk::if_present(fs::rename(&found.path, &self.path));
        if taken.doing("rename", &found.path)?.is_none() {
            return Ok(None);
        }
        let user = self.path.metadata().doing("open", &self.path)?.uid();
        // A colleague's files cannot be changed, and a silent owner's sandbox may wake.
        if is_silent || user != nix::unistd::geteuid().as_raw() {
            let (copy, aside) = (self.spare_name(store)?, self.spare_name(store)?);
            let is_still = self.restamping(|| {
                let before = self.list().ok();
                disk::copy_tree(&self.path, &copy, |mode| mode)?;
                let is_still = self.list().ok() == before;
                fs::rename(&self.path, &aside).doing("rename", &self.path)?;
                fs::rename(&copy, &self.path).doing("rename", &copy)?;
                Ok(is_still)
            })?;
            // What a killed build left is for its owner's next collection.
            let _ = disk::remove_tree(&aside);
            if !is_still {
                return self.remove().map(|()| None);
            }
        }
        self.pulse = Some(Pulse::start(&self.path));
        self.create_folders()?;
        Ok(Some(self))
    }

    fn spare_name(&self, store: &Store) -> Result<PathBuf> {
        store
            .roots()
            .temporary_in(self.path.parent().unwrap_or(&self.path))
    }

    fn create_folders(&self) -> Result<()> {
        for folder in [self.build(), self.tmp(), self.out(), self.mount_point()] {
            match create_folder(&folder) {
                Err(_) if folder.is_dir() => {}
                other => other?,
            }
        }
        Ok(())
    }

    pub fn build(&self) -> PathBuf {
        self.path.join("build")
    }

    pub fn tmp(&self) -> PathBuf {
        self.path.join("tmp")
    }

    pub fn out(&self) -> PathBuf {
        self.path.join("out")
    }

    pub fn mount_point(&self) -> PathBuf {
        self.path.join("root")
    }

    pub fn jobserver(&self) -> PathBuf {
        self.path.join("jobserver")
    }

    pub fn remove(mut self) -> Result<()> {
        (self.when_dropped, self.pulse) = (Fate::Keep, None);
        // The state first, so that nobody goes on in what is half gone.
        disk::remove_tree(&State::file(&self.path))?;
        disk::remove_tree(&self.path)
    }

    pub fn keep(&mut self) {
        self.when_dropped = Fate::Keep;
    }
}

impl Drop for WorkDir {
    /// What fails here leaves a directory whose owner is dead.
    fn drop(&mut self) {
        if let Some(pulse) = self.pulse.take() {
            pulse.end(&self.path);
        }
        match &self.when_dropped {
            Fate::Remove => drop(disk::remove_tree(&self.path)),
            Fate::WaitAt(path) => drop(fs::rename(&self.path, path)),
            Fate::Keep => {}
        }
    }
}

/// Whatever the umask, which a build must not see. A checkpoint flushes it if need be.
fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir(path).doing("create", path)?;
    disk::set_mode(path, 0o755)
}
