//! A recipe folder with all that settles what its labels mean, and changes to its locks.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rstore_core::{Advice, IoContext, StoreName, disk};

use crate::collection::PINNED;
use crate::collection::{Copy, FROZEN};
use crate::locks::{self, LOCK};
use crate::secrets::holds_secret;
use crate::{Collection, Engine, Error, LockedSource, Options, Pin, Pins, ROCM, did_you_mean};

pub(crate) const FROZEN_ROCM: &str = "rstore.frozen/rocm";
pub(crate) const FROZEN_OPTIONS: &str = "rstore.frozen/options.toml";
pub(crate) const FROZEN_ENGINE: &str = "rstore.frozen/engine";
const MAX_FILE: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    BuiltIn,
    Folder(PathBuf),
}

impl Origin {
    /// That of `DIR` or `DIR#`, where no folder means the current one.
    pub fn folder(text: &str) -> Self {
        let text = text.trim_end_matches('#');
        Self::Folder(PathBuf::from(if text.is_empty() { "." } else { text }))
    }

    /// The current folder if it has recipes, else the built-in ones.
    pub fn nearest() -> Self {
        match Path::new("rstore.star").exists() {
            true => Self::folder("."),
            false => Self::BuiltIn,
        }
    }
}

/// Changes stay in memory until `save`, so that they can be evaluated first.
#[derive(Clone, Debug)]
pub struct Project {
    pub(crate) origin: Origin,
    pub pins: Pins,
    /// `rstore.lock` as it was read.
    pub(crate) lock_text: Option<String>,
    /// Those of `pins`. One that is damaged fails only what uses it.
    collections: BTreeMap<StoreName, Result<Arc<Collection>, Arc<Error>>>,
    pub(crate) frozen: Option<Frozen>,
    /// Texts that stand in for the files at these paths.
    pub(crate) drafts: BTreeMap<PathBuf, String>,
}

/// What `rstore.frozen` holds.
#[derive(Clone, Debug)]
pub(crate) struct Frozen {
    engine: Engine,
    pub options: Options,
    rocm: Option<Arc<Collection>>,
}

#[derive(Debug, Default)]
pub struct Saved {
    pub written: Vec<PathBuf>,
    /// Copies of collections that someone had changed, and where they now lie.
    pub set_aside: Vec<PathBuf>,
}

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path)?;
    if file.take(MAX_FILE + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE {
        return Err(io::Error::other(format!(
            "it is over {} MiB",
            MAX_FILE >> 20
        )));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not text in UTF-8"))
}

fn read_if_present(path: &Path) -> Result<Option<String>, Error> {
    Ok(disk::if_present(read_text(path)).doing("read", path)?)
}

/// How to name a file to a user.
pub(crate) fn shown(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).display().to_string()
}

impl Frozen {
    fn read(top: &Path) -> Result<Self, Error> {
        let [engine, options, rocm] =
            [FROZEN_ENGINE, FROZEN_OPTIONS, FROZEN_ROCM].map(|file| top.join(file));
        let number = read_if_present(&engine)?.map(|text| format!("engine = {text}"));
        let set = locks::parse(&read_if_present(&options)?.unwrap_or_default())
            .map_err(|reason| Error::Recipe(format!("{}: {reason}", shown(&options))))?;
        let rocm = rocm.is_dir().then(|| Collection::read_folder(ROCM, &rocm));
        Ok(Self {
            engine: Engine::stated_in(&number.unwrap_or_default(), &shown(&engine))?
                .unwrap_or(Engine::FIRST),
            options: Options {
                set,
                ..Options::default()
            },
            rocm: rocm.transpose()?.map(Arc::new),
        })
    }
}

impl Project {
    pub fn open(origin: &Origin) -> Result<Self, Error> {
        let mut project = Self {
            origin: origin.clone(),
            pins: Pins::default(),
            lock_text: None,
            collections: BTreeMap::new(),
            frozen: None,
            drafts: BTreeMap::new(),
        };
        let Origin::Folder(top) = origin else {
            return Ok(project);
        };
        if !top.is_dir() {
            return Err(Error::NoRecipeFile(top.join("rstore.star")));
        }
        project.lock_text = read_if_present(&top.join(LOCK))?;
        project.pins = project.pins_as_read()?;
        for (name, pin) in &project.pins.collections {
            let read = Copy::of(top, name.as_str()).read(pin.content);
            let read = read.map(Arc::new).map_err(Arc::new);
            project.collections.insert(name.clone(), read);
        }
        if top.join(FROZEN).exists() {
            project.frozen = Some(Frozen::read(top)?);
        }
        Ok(project)
    }

    fn pins_as_read(&self) -> Result<Pins, Error> {
        let parse = |text| Pins::parse(text, &shown(&self.lock_file()));
        let text = self.lock_text.as_deref();
        text.map_or(Ok(Pins::default()), parse)
    }

    pub(crate) fn top(&self) -> &Path {
        match &self.origin {
            Origin::BuiltIn => Path::new(""),
            Origin::Folder(top) => top,
        }
    }

    fn lock_file(&self) -> PathBuf {
        self.top().join(LOCK)
    }

    /// That of its own files, and of a collection that states none.
    pub(crate) fn engine(&self) -> Engine {
        (self.frozen.as_ref()).map_or(self.pins.engine, |frozen| frozen.engine)
    }

    /// Whether `rstore.frozen/rocm` stands in for `@rocm//`, whatever the lock says.
    pub fn has_frozen_rocm(&self) -> bool {
        self.frozen.as_ref().is_some_and(|it| it.rocm.is_some())
    }

    /// Whether the lock is what settles the meaning of `@name//`.
    pub fn is_pinned(&self, name: &str) -> bool {
        let is_locked = self.pins.collections.keys().any(|it| it.as_str() == name);
        is_locked && !(name == ROCM && self.has_frozen_rocm())
    }

    pub fn collection_names(&self) -> Vec<&str> {
        let others = self.pins.collections.keys().map(StoreName::as_str);
        let others = others.filter(|name| *name != ROCM);
        [ROCM].into_iter().chain(others).collect()
    }

    /// What `@name//` means: a frozen copy, then the lock's, then this rstore's own.
    pub fn collection(&self, name: &str) -> Result<Arc<Collection>, Error> {
        let frozen = self.frozen.as_ref().and_then(|it| it.rocm.as_ref());
        let locked = self.collections.iter().find(|(it, _)| it.as_str() == name);
        match (frozen.filter(|_| name == ROCM), locked.map(|(_, it)| it)) {
            (Some(found), _) | (None, Some(Ok(found))) => Ok(found.clone()),
            (None, Some(Err(error))) => {
                Err(Error::advised(error, error.hint().unwrap_or_default()))
            }
            (None, None) if name == ROCM => Ok(Collection::built_in()),
            (None, None) => Err(Error::advised(
                format!("there is no collection @{name}//"),
                did_you_mean(name, self.collection_names()).unwrap_or(format!(
                    "pin one with `rstore lock --add {name}=URL`; rstore's own is @{ROCM}//"
                )),
            )),
        }
    }

    pub fn pin(
        &mut self,
        name: &StoreName,
        collection: Arc<Collection>,
        from: Option<LockedSource>,
        folder: Option<String>,
    ) -> Result<(), Error> {
        // Every generation that loads a collection holds all of it, for everyone to read.
        if let Some((path, _)) = collection.code().find(|(_, text)| holds_secret(text)) {
            return Err(Error::advised(
                format!("@{name}//{} holds a URL's password", path.display()),
                "take it out, and give it under [mirrors] in the store's config.toml",
            ));
        }
        let pin = Pin {
            content: collection.content_hash(),
            folder,
            from,
        };
        self.pins.collections.insert(name.clone(), pin);
        self.collections.insert(name.clone(), Ok(collection));
        Ok(())
    }

    /// Pins `@rocm//` to the recipes in this rstore.
    pub fn pin_built_in(&mut self) -> Result<(), Error> {
        self.pin(&ROCM.parse()?, Collection::built_in(), None, None)
    }

    pub fn unpin(&mut self, name: &StoreName) {
        self.pins.collections.remove(name);
        self.collections.remove(name);
    }

    /// Whether a file that exists lies in the folder.
    pub fn holds(&self, path: &Path) -> bool {
        let real = self.top().canonicalize().ok().zip(path.canonicalize().ok());
        real.is_some_and(|(top, path)| path.starts_with(top))
    }

    /// The text of a lock of packages, as it was last drafted or else as it is on disk.
    pub fn read_lock(&self, path: &Path) -> Result<Option<String>, Error> {
        let draft = self.drafts.get(path).cloned();
        draft.map_or_else(|| read_if_present(path), |text| Ok(Some(text)))
    }

    pub fn draft_lock(&mut self, path: &Path, text: String) {
        self.drafts.insert(path.to_owned(), text);
    }

    fn stale_copies(&self) -> Vec<(Copy<'_>, &Collection)> {
        let stale = self.collections.iter().filter_map(|(name, collection)| {
            let copy = Copy::of(self.top(), name.as_str());
            let is_stale = !copy.is_in_place(self.pins.collections[name].content);
            Some((copy, &**collection.as_ref().ok().filter(|_| is_stale)?))
        });
        stale.collect()
    }

    /// What `save` would write.
    pub fn unsaved(&self) -> Result<Vec<PathBuf>, Error> {
        let lock = (self.pins != self.pins_as_read()?).then(|| self.lock_file());
        let copies = self.stale_copies().into_iter().map(|(copy, _)| copy.folder);
        Ok((self.drafts.keys().cloned().chain(lock).chain(copies)).collect())
    }

    /// Writes what has changed. `rstore.lock` names the old copies or the new, whenever this stops.
    pub fn save(&self) -> Result<Saved, Error> {
        let (lock, earlier, written) = (self.lock_file(), self.pins_as_read()?, self.unsaved()?);
        let is_taken = |text: String| Pins::is_another_kind(&text);
        if self.pins != earlier && self.read_lock(&lock)?.is_some_and(is_taken) {
            return Err(Error::advised(
                format!("{} is a lock of packages", shown(&lock)),
                "give that lock another name, in the folder and in rstore.star",
            ));
        }
        let (stale, mut set_aside) = (self.stale_copies(), Vec::new());
        for (copy, collection) in &stale {
            copy.stage(collection)?;
        }
        for (path, text) in &self.drafts {
            disk::create_folders(path.parent().unwrap_or(path), 0o755)?;
            disk::write_atomically(path, text.as_bytes())?;
        }
        if self.pins != earlier {
            disk::write_atomically(&lock, locks::to_text(&self.pins).as_bytes())?;
        }
        for (copy, _) in stale {
            set_aside.extend(copy.commit()?);
        }
        let names = earlier.collections.keys();
        for name in names.filter(|name| !self.pins.collections.contains_key(name)) {
            set_aside.extend(Copy::of(self.top(), name.as_str()).remove()?);
        }
        Ok(Saved { written, set_aside })
    }
}

/// Git's records, and what rstore itself leaves in a recipe folder, change while the source does not.
pub(crate) fn is_clutter(top: &Path, entry: &Path) -> bool {
    let name = entry.file_name().unwrap_or_default().to_string_lossy();
    let is_result = name == "result" || name.starts_with("result-");
    [".git", FROZEN, PINNED].contains(&&*name)
        || (is_result && entry.parent() == Some(top) && entry.is_symlink())
        || (name == LOCK && read_text(entry).is_ok_and(|text| !Pins::is_another_kind(&text)))
}
