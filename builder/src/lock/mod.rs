//! Settling what a folder's recipes leave open: collections, hashes and packages.

mod archive;
mod draft;
mod rebuilds;
pub(crate) mod repository;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use rstore_core::{IoContext, Store, StoreName, disk};
use rstore_derivations::{
    Collection, CondaLock, Engine, LockedSource, Options, Pin, Project, ROCM, Recipes,
    RepositoryLock, Revision, Upstream, did_you_mean,
};

use crate::download::Downloader;
use crate::error::{Error, Result};
use crate::{Event, Mirrors, Solver};
pub use draft::Draft;
pub use rebuilds::Rebuilds;

/// What to do beyond locking what has no lock yet.
#[derive(Debug, Default)]
pub struct LockChange {
    pub add: Option<Addition>,
    pub remove: Option<StoreName>,
    /// Takes the newest collections, branches and packages.
    pub update: bool,
    /// If any, only these are updated: collections' names, URLs and locks' files.
    pub only: Vec<String>,
}

#[derive(Debug)]
pub struct Addition {
    pub name: StoreName,
    pub upstream: Upstream,
    pub folder: Option<String>,
}

impl Addition {
    /// From `NAME=URL`.
    pub fn parse(typed: &str, rev: Option<&str>, folder: Option<String>) -> Result<Self> {
        let wrong = |problem: &str, hint: &str| Error::wrong_request(problem, hint);
        let example = "write NAME=URL, as in --add site=https://example.org/recipes.tar.gz";
        let (name, url) = (typed.split_once('='))
            .filter(|(name, url)| !name.contains(':') && !url.is_empty())
            .ok_or_else(|| wrong("--add needs a name and a URL", example))?;
        if rev.is_none() && (url.ends_with(".git") || Path::new(url).is_dir()) {
            let hint = "for a Git repository, add --rev with a commit, a tag or a branch";
            return Err(wrong(&format!("{url} is not an archive"), hint));
        }
        let url = match url.contains(':') {
            true => url.to_owned(),
            false => (std::path::absolute(url).doing("find", url)?.display()).to_string(),
        };
        let git = rev.map(|rev| Revision::new(rev, false));
        Ok(Self {
            name: name.trim_start_matches('@').trim_end_matches('/').parse()?,
            upstream: Upstream {
                urls: vec![url.into()],
                git: git.transpose()?,
            },
            folder,
        })
    }
}

pub struct Locker<'a> {
    store: &'a Store,
    change: &'a LockChange,
    downloader: Downloader<'a>,
    solver: Solver<'a>,
    listener: &'a (dyn Fn(Event<'_>) + Sync),
    /// All that `only` could have named.
    met: Vec<String>,
}

fn advised(problem: String, hint: impl ToString) -> Error {
    rstore_derivations::Error::advised(problem, hint).into()
}

impl<'a> Locker<'a> {
    pub fn new(
        store: &'a Store,
        change: &'a LockChange,
        mirrors: &'a Mirrors,
        listener: &'a (dyn Fn(Event<'_>) + Sync),
    ) -> Self {
        Self {
            store,
            change,
            downloader: Downloader::new(mirrors, listener),
            solver: Solver::new(mirrors, listener),
            listener,
            met: Vec::new(),
        }
    }

    /// Changes `project` and saves nothing. Returns the recipes as they then are.
    fn lock(mut self, project: &mut Project, options: &Options) -> Result<Recipes> {
        self.lock_collections(project)?;
        let recipes = project.evaluate(options)?;
        if recipes.follows_rstore() {
            project.pin_built_in()?;
        }
        if project.has_frozen_rocm() && self.updates(ROCM) {
            let note = "rstore.frozen/rocm stands in for @rocm//; delete it to update that too";
            (self.listener)(Event::Note(note));
        }
        self.lock_sources(project, &recipes)?;
        self.lock_packages(project, &recipes)?;
        if let Some(name) = (self.change.only.iter()).find(|name| !self.met.contains(name)) {
            let known = || format!("--only takes {}", self.met.join(", "));
            let hint = did_you_mean(name, self.met.iter().map(String::as_str));
            let problem = format!("nothing called {name} is locked");
            return Err(advised(problem, hint.unwrap_or_else(known)));
        }
        Ok(project.evaluate(options)?)
    }

    fn updates(&mut self, name: &str) -> bool {
        self.met.push(name.to_owned());
        self.change.update && (self.change.only.is_empty() || self.is_named(name))
    }

    fn is_named(&self, name: &str) -> bool {
        self.change.only.iter().any(|it| it == name)
    }

    fn lock_collections(&mut self, project: &mut Project) -> Result<()> {
        let change = self.change;
        if let Some(name) = &change.remove {
            if !project.pins.collections.contains_key(name) {
                let problem = format!("no collection called {name} is pinned");
                return Err(advised(problem, "rstore.lock lists them"));
            }
            project.unpin(name);
        }
        if change.update && change.only.is_empty() {
            project.pins.engine = Engine::LATEST;
        }
        for (name, pin) in project.pins.collections.clone() {
            if change.add.as_ref().is_some_and(|added| added.name == name) {
                continue;
            }
            // A tag or a commit stays, as it does for a source.
            let is_fixed = (pin.from.as_ref()).is_some_and(|it| it.rev.is_some() && !it.branch);
            if self.updates(name.as_str()) && (!is_fixed || self.is_named(name.as_str())) {
                let (collection, from) = self.fetch_pinned(&name, &pin, true)?;
                project.pin(&name, collection, from, pin.folder)?;
            } else if let Err(damage) = project.collection(name.as_str()) {
                let (collection, _) = self.fetch_pinned(&name, &pin, false)?;
                if collection.content_hash() != pin.content {
                    return Err(advised(
                        format!("{damage}, and what it came from has changed since"),
                        "restore it from version control, or take the newest with `rstore lock --update`",
                    ));
                }
                project.pin(&name, collection, pin.from, pin.folder)?;
            }
        }
        if let Some(added) = &change.add {
            let (collection, from) = self.fetch(&added.name, &added.upstream, &added.folder)?;
            project.pin(&added.name, collection, Some(from), added.folder.clone())?;
        }
        Ok(())
    }

    fn fetch_pinned(
        &self,
        name: &StoreName,
        pin: &Pin,
        newest: bool,
    ) -> Result<(Arc<Collection>, Option<LockedSource>)> {
        let Some(from) = &pin.from else {
            return Ok((Collection::built_in(), None));
        };
        let (collection, from) = self.fetch(name, &from.upstream(newest)?, &pin.folder)?;
        Ok((collection, Some(from)))
    }

    fn fetch(
        &self,
        name: &StoreName,
        upstream: &Upstream,
        folder: &Option<String>,
    ) -> Result<(Arc<Collection>, LockedSource)> {
        let (file, found) = self.downloader.discover(self.store, upstream)?;
        let files = archive::read(&file);
        disk::remove_tree(&file)?;
        let problem = |why| format!("cannot take @{name}// from {}: {why}", found.url);
        let hint = "give an archive, or a Git repository with --rev; --folder names a part of it";
        let mut files = files.map_err(|error| advised(problem(error.to_string()), hint))?;
        let folder = Path::new(folder.as_deref().unwrap_or_default());
        if upstream.git.is_none() && !files.keys().any(|it| it.parent() == Some(folder)) {
            files = archive::without_top_folder(files);
        }
        let files = archive::inside(files, folder);
        if !(files.keys()).any(|path| path.extension().is_some_and(|it| it == "star")) {
            return Err(advised(problem("there is no .star file".into()), hint));
        }
        Ok((Arc::new(Collection::new(name.as_str(), files)?), found))
    }

    /// A file or a tag that has changed under its name is taken only if `only` names it.
    fn lock_sources(&mut self, project: &mut Project, recipes: &Recipes) -> Result<()> {
        let mut seen = HashSet::new();
        for upstream in &recipes.unhashed {
            let url = upstream.url();
            let git = upstream.git.as_ref().map(|git| (git.rev(), git.submodules));
            let updates = self.updates(&url);
            let is_due = |it: &LockedSource| updates && (it.branch || self.is_named(&url));
            if project.pins.source(upstream).is_none_or(is_due) && seen.insert((url.clone(), git)) {
                project.refuse_private_upstream(upstream)?;
                let (_, found) = self.downloader.discover(self.store, upstream)?;
                project.pins.record(upstream, found);
            }
        }
        Ok(())
    }

    fn lock_packages(&mut self, project: &mut Project, recipes: &Recipes) -> Result<()> {
        for request in &recipes.locks {
            let (earlier, update) = self.earlier(project, &request.path, CondaLock::parse)?;
            let lock = match update {
                true => self.solver.solve(request, &CondaLock::default())?,
                false if earlier.specs == request.specs => continue,
                false => self.solver.solve(request, &earlier)?,
            };
            if lock != earlier {
                project.draft_lock(&request.path, lock.to_text());
            }
        }
        for (path, request) in &recipes.repository_locks {
            let (earlier, update) = self.earlier(project, path, RepositoryLock::parse)?;
            let lock = match update {
                true => (self.solver).resolve(path, request, &RepositoryLock::default())?,
                false if request.is_locked_by(&earlier) => continue,
                false => self.solver.resolve(path, request, &earlier)?,
            };
            if lock != earlier {
                project.draft_lock(path, lock.to_text());
            }
        }
        Ok(())
    }

    /// The lock as it is, and whether to update it. One that cannot be read is replaced only on
    /// request, since that may change every package.
    fn earlier<T: Default>(
        &mut self,
        project: &Project,
        path: &Path,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<(T, bool)> {
        let update = self.updates(&path.file_name().unwrap_or_default().to_string_lossy());
        let text = project.read_lock(path)?.unwrap_or_default();
        let problem = |reason| format!("{}: {reason}", path.display());
        match parse(&text) {
            Ok(lock) => Ok((lock, update)),
            Err(_) if text.is_empty() => Ok((T::default(), update)),
            Err(_) if update && project.holds(path) => Ok((T::default(), true)),
            Err(reason) if update => Err(advised(
                problem(reason),
                "it is outside the folder, and may be no lock at all; mend it or delete it",
            )),
            Err(reason) => Err(advised(
                problem(reason),
                "mend it, or take the newest packages with `rstore lock --update`",
            )),
        }
    }
}
