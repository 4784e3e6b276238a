//! A build's work directory, and the state that lets an unfinished build go on.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rstore_core::{BuildKey, IoContext, Result, Store, StoreName, Usage, disk};
use serde::{Deserialize, Serialize};

use crate::Builder;

pub(crate) struct WorkDir {
    path: PathBuf,
    /// Removed when dropped.
    temporary: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct State {
    pub finished: usize,
    /// The hash of the shell and the finished phases.
    pub chain: BuildKey,
    pub usage: Usage,
    pub compiler_cache: bool,
    pub socket_filter: bool,
}

impl Builder<'_> {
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
            path: self.store.temporary_in(&self.work_area()?)?,
            temporary: true,
        };
        work.create()?;
        Ok(work)
    }
}

impl WorkDir {
    pub fn of(area: &Path, name: &StoreName, key: BuildKey) -> Self {
        Self {
            path: area.join(format!("{key}-{name}")),
            temporary: false,
        }
    }

    /// The keys of all the unfinished builds of this name.
    pub fn keys(area: &Path, name: &StoreName) -> Result<Vec<BuildKey>> {
        let suffix = format!("-{name}");
        let names = disk::names_in(area)?;
        Ok(names
            .iter()
            .filter_map(|dir| dir.strip_suffix(&suffix)?.parse().ok())
            .collect())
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

    fn state_file(&self) -> PathBuf {
        self.path.join("state.json")
    }

    /// A copy of `$out` as it was after this many phases.
    fn snapshot(&self, finished: usize) -> PathBuf {
        self.path.join(format!("out-after-{finished}"))
    }

    /// Makes it anew, empty.
    pub fn create(&self) -> Result<()> {
        self.remove()?;
        let folders = [
            self.path.clone(),
            self.build(),
            self.tmp(),
            self.out(),
            self.mount_point(),
        ];
        folders.iter().try_for_each(|folder| create_folder(folder))
    }

    pub fn remove(&self) -> Result<()> {
        // The state first, so that nobody goes on in what is half gone.
        disk::remove_tree(&self.state_file())?;
        disk::remove_tree(&self.path)
    }

    pub fn keep(&mut self) {
        self.temporary = false;
    }

    pub fn take_over(&self, other: &Self) -> Result<()> {
        self.remove()?;
        fs::rename(&other.path, &self.path).doing("rename", &other.path)
    }

    /// Swaps a colleague's directory for a copy that the caller can write.
    pub fn adopt(&self, store: &Store, keep_work: bool) -> Result<()> {
        let me = nix::unistd::geteuid().as_raw();
        if self.path.metadata().map_or(true, |found| found.uid() == me) {
            return Ok(());
        }
        let spare = || store.temporary_in(self.path.parent().unwrap_or(&self.path));
        let (copy, aside) = (spare()?, spare()?);
        if keep_work {
            replace_with_copy(&copy, &self.path)?;
        }
        fs::rename(&self.path, &aside).doing("rename", &self.path)?;
        disk::if_present(fs::rename(&copy, &self.path)).doing("rename", &copy)?;
        // What a killed build left is for its owner's next collection.
        let _ = disk::remove_tree(&aside);
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn state(&self) -> Option<State> {
        serde_json::from_slice(&fs::read(self.state_file()).ok()?).ok()
    }

    pub fn save(&self, state: &State) -> Result<()> {
        let (path, fresh) = (self.state_file(), self.path.join("state.new"));
        let text = serde_json::to_vec(state).doing("write", &path)?;
        fs::write(&fresh, text)
            .and_then(|()| fs::rename(&fresh, &path))
            .doing("write", &path)
    }

    /// Records that one more phase has finished, and how it left `$out`.
    pub fn checkpoint(&self, state: &State, flush: bool) -> Result<()> {
        replace_with_copy(&self.snapshot(state.finished), &self.out())?;
        if flush {
            let folder = File::open(&self.path).doing("flush", &self.path)?;
            nix::unistd::syncfs(folder).doing("flush", &self.path)?;
        }
        self.save(state)?;
        disk::remove_tree(&self.snapshot(state.finished - 1))
    }

    /// Puts `$out` back as it was when the unfinished phase first began.
    pub fn rewind(&self, state: &State) -> Result<()> {
        if state.finished > 0 {
            return replace_with_copy(&self.out(), &self.snapshot(state.finished));
        }
        disk::remove_tree(&self.out())?;
        create_folder(&self.out())
    }
}

impl Drop for WorkDir {
    fn drop(&mut self) {
        if self.temporary {
            let _ = self.remove();
        }
    }
}

/// Whatever the umask, which a build must not see. A checkpoint flushes it if need be.
fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir(path).doing("create", path)?;
    disk::set_mode(path, 0o755)
}

fn replace_with_copy(copy: &Path, original: &Path) -> Result<()> {
    disk::remove_tree(copy)?;
    disk::copy_tree(original, copy, |mode| mode)
}
