//! A profile's module files: one version for each published generation, and a default that
//! follows the profile. They are all written from what the profile remembers.

mod declared;
mod easybuild;
mod files;
mod neighbours;
mod request;
mod spack;
mod switch;
mod syntax;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::fs::swap::{swap, until_swapped};
use crate::{
    Claim, Environment, Error, Generation, IoContext, LockedProfile, Member, Profile, Result,
    Setting, Store, StoreName, disk, read_json,
};
pub use declared::{Declared, Standing, declare};
use neighbours::Neighbour;

pub use request::{DefaultVersion, Request, version_named};
pub use spack::spack_packages;
pub use switch::{ProfileChange, change_profile};
pub use syntax::Format;

/// What a site chose to put into its modules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    pub description: Option<String>,
    pub load: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub footers: BTreeMap<Format, String>,
    pub library_path: bool,
    pub easybuild: bool,
    pub cray: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub generation: u32,
    /// Every generation that it has ever been, since programs were linked against them.
    pub held: BTreeSet<u32>,
    pub retired: bool,
    /// As they were, so that a loaded module unloads the way it loaded.
    pub choices: Choices,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remembered {
    /// The module's, where it is not the profile's.
    pub name: Option<StoreName>,
    pub choices: Choices,
    /// Of the profiles that share a module, the one with the highest gives its default.
    precedence: u32,
    /// The default, where it does not follow the profile.
    pub default: Option<StoreName>,
    pub places: BTreeSet<(PathBuf, Format)>,
    /// The last version that the site named, and the stem of those that rstore names.
    stem: Option<StoreName>,
    pub versions: BTreeMap<StoreName, Version>,
    /// Which version is a generation's own, where it has several.
    preferred: BTreeMap<u32, StoreName>,
}

/// One try at a change to a profile's modules.
struct Modules<'a> {
    store: &'a Store,
    profile: &'a Profile<'a>,
    /// What the change starts from. It is worked out again if either has moved on.
    current: Generation,
    before: Remembered,
    neighbours: Vec<Neighbour>,
    remembered: Remembered,
    /// The folders in which files were written or removed.
    touched: BTreeSet<PathBuf>,
}

/// What a change to a profile's modules came to.
#[derive(Debug, Default)]
pub struct Changed {
    /// The module file of the version that was published.
    pub file: Option<PathBuf>,
    /// What a bare `module load` gives, as `NAME/VERSION`.
    pub default: Option<String>,
    /// The folders in which files were written or removed.
    pub touched: BTreeSet<PathBuf>,
    /// Those that are not there, and were passed over.
    pub missing: BTreeSet<PathBuf>,
}

fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// The lines of one key of the members' `meta`. `… if PATH` counts where the prefix holds that path.
fn declared_lines<'a>(
    members: &'a [Member],
    key: &'a str,
    prefix: &'a Path,
) -> impl Iterator<Item = &'a str> {
    let lines = members
        .iter()
        .filter_map(move |it| it.meta.get(key))
        .flat_map(|it| it.lines());
    lines
        .map(str::trim)
        .filter_map(|line| match line.rsplit_once(" if ") {
            Some((line, path)) => prefix.join(path).exists().then_some(line),
            None => Some(line).filter(|line| !line.is_empty()),
        })
}

fn refusal(problem: String, hint: impl Into<String>) -> Error {
    let hint = hint.into();
    Error::NotThere { problem, hint }
}

impl Choices {
    /// Fails if a module of this prefix cannot have them.
    fn admit(&self, prefix: &Path) -> Result<()> {
        let environment = Environment::of(prefix)?;
        if self.cray && environment.for_cray().is_empty() {
            return Err(refusal(
                "a Cray module needs lib/pkgconfig/rocm.pc, and this profile has none".to_owned(),
                "install rocm, rocm-libs or a vendor stack in it, or leave `cray` out; --reset forgets an earlier --cray",
            ));
        }
        let is_sites = |setting: &Setting| matches!(setting, Setting::Set(name, _) if self.variables.iter().any(|it| it.0 == *name));
        match environment.settings(false).into_iter().find(is_sites) {
            Some(setting) => Err(refusal(
                format!(
                    "{} has one right value, which the module sets",
                    setting.name()
                ),
                "leave that `setenv` out; --reset forgets an earlier --setenv",
            )),
            None => Ok(()),
        }
    }
}

impl Remembered {
    pub fn of(store: &Store, profile: &StoreName) -> Result<Self> {
        Ok(read_json(&store.layout.module_settings(profile))?.unwrap_or_default())
    }
}

/// Publishes a profile's current generation. The profile remembers what the request chose.
pub fn publish(store: &Store, profile: &LockedProfile<'_>, request: &Request) -> Result<Changed> {
    Modules::change(store, profile, |modules| modules.publish(request).map(Some))
}

/// After a switch, makes `module load` give the current generation, unless that is empty.
pub fn follow(store: &Store, profile: &LockedProfile<'_>) -> Result<Changed> {
    if Remembered::of(store, profile.name())?.places.is_empty() {
        return Ok(Changed::default());
    }
    Modules::change(store, profile, |modules| modules.follow().map(|()| None))
}

/// Hides `VERSION` of a profile, or `NAME/VERSION`. With `remove` its files go, and its
/// generations are roots no more.
pub fn retire(
    store: &Store,
    profile: Option<StoreName>,
    typed: &str,
    remove: bool,
) -> Result<(StoreName, Changed)> {
    let version: StoreName = typed.rsplit('/').next().unwrap_or_default().parse()?;
    let profile = match typed.rsplit_once('/') {
        Some((module, _)) => {
            neighbours::publisher(store, profile.as_ref(), &module.parse()?, &version)?
        }
        None => profile.unwrap_or_else(|| StoreName::lossy("default")),
    };
    let changed = Modules::change(store, &store.lock_profile(profile)?, |modules| {
        modules.retire(&version, remove).map(|()| None)
    })?;
    Ok((version, changed))
}

/// The version that a bare `module load` of this profile's module gives. It may be another's.
pub fn default_version(store: &Store, profile: &Profile<'_>) -> Result<Option<StoreName>> {
    Modules::read(store, profile)?.default()
}

/// Deletes a profile, unless a version of it is published.
pub fn delete_profile(store: &Store, profile: LockedProfile<'_>) -> Result<()> {
    let remembered = Remembered::of(store, profile.name())?;
    let Some(version) = remembered.versions.keys().next() else {
        return profile.delete();
    };
    let module = format!("{}/{version}", remembered.module(&profile));
    Err(refusal(
        format!(
            "the profile {} is published as {module}, which users' programs may need",
            profile.name()
        ),
        format!(
            "first run `rstore module retire {module} --remove -p {}`",
            profile.name()
        ),
    ))
}

impl<'a> Modules<'a> {
    fn read(store: &'a Store, profile: &'a Profile<'a>) -> Result<Self> {
        let before = Remembered::of(store, profile.name())?;
        let mut modules = Self {
            store,
            profile,
            current: profile.current()?,
            remembered: before.clone(),
            before,
            neighbours: Vec::new(),
            touched: BTreeSet::new(),
        };
        modules.neighbours = modules.find_neighbours()?;
        Ok(modules)
    }

    /// Runs `change`, and again if another host changed the profile or its modules meanwhile.
    fn change(
        store: &'a Store,
        profile: &'a LockedProfile<'a>,
        change: impl Fn(&mut Self) -> Result<Option<PathBuf>>,
    ) -> Result<Changed> {
        // Several profiles may write one `.modulerc`.
        let _alone = store.locks().lock("modules", || ())?;
        let mut touched = BTreeSet::new();
        until_swapped(|| {
            let mut modules = Self::read(store, profile)?;
            let file = change(&mut modules);
            touched.append(&mut modules.touched);
            let folders = modules.folders().map(|(folder, _)| folder);
            Ok(Changed {
                file: file?,
                default: modules
                    .default()?
                    .map(|it| format!("{}/{it}", modules.name())),
                touched: touched.clone(),
                missing: folders.filter(|folder| !folder.is_dir()).collect(),
            })
        })
    }

    fn name(&self) -> &StoreName {
        self.remembered.module(self.profile)
    }

    fn publish(&mut self, request: &Request) -> Result<PathBuf> {
        let (dir, format) = request.apply(self.profile.name(), &mut self.remembered)?;
        self.neighbours = self.find_neighbours()?;
        self.require_publishable()?;
        let folder = dir.join(self.name().as_str());
        if self.before.versions.is_empty() || self.before.places.iter().all(|it| it.0 != dir) {
            files::require_unshared(self.store, &folder)?;
        }
        if let Some(version) = &request.version {
            self.require_same_content(version)?;
            self.remembered.stem = Some(version.clone());
        }
        let version = request
            .version
            .clone()
            .unwrap_or_else(|| self.version_for_current());
        self.add(&version);
        (self.remembered.versions.keys()).try_for_each(|it| self.require_free(it))?;
        if let Some(default) = self.remembered.default.clone() {
            self.version(&default)?;
        }
        if request.default.is_some() || self.neighbours.is_empty() {
            self.take_precedence();
        }
        self.store.create_folder(&folder)?;
        self.save()?;
        Ok(folder.join(format.file_name(version.as_str())))
    }

    fn follow(&mut self) -> Result<()> {
        let version = self.version_for_current();
        match self.remembered.versions.get_mut(&version) {
            _ if self.current.members.is_empty() => {}
            Some(known) => known.retired = false,
            None => self.add(&version),
        }
        self.save()
    }

    fn retire(&mut self, name: &StoreName, remove: bool) -> Result<()> {
        let is_default = self.default()?.as_ref() == Some(name);
        if is_default
            && self
                .all_versions(None)
                .into_iter()
                .any(|(other, retired)| other != name && !retired)
        {
            return Err(refusal(
                format!("{name} is the default, so users would get some other version"),
                "first choose which, with `rstore profile switch N` or `rstore module --default VERSION`",
            ));
        }
        let version = self.version(name)?;
        version.retired = true;
        let version = version.clone();
        self.remembered.default.take_if(|default| default == name);
        if !remove {
            return self.save();
        }
        self.remove_files(name, &version)?;
        self.remembered.versions.remove(name);
        self.save()?;
        // Last, so that no module is ever without its generation.
        for number in version.held {
            let object = self.profile.generation(number)?.object;
            self.store.roots().unclaim(&object, &self.claim(name))?;
        }
        Ok(())
    }

    /// Each folder that the versions are published in.
    fn folders(&self) -> impl Iterator<Item = (PathBuf, Format)> {
        let places = self.remembered.places.iter();
        places.map(|(dir, format)| (dir.join(self.name().as_str()), *format))
    }

    fn require_publishable(&self) -> Result<()> {
        let (name, choices) = (self.profile.name(), &self.remembered.choices);
        if self.current.members.is_empty() {
            return Err(refusal(
                format!("the profile {name} is empty"),
                format!("install something in it, or run `rstore profile rollback -p {name}`"),
            ));
        }
        choices.admit(&self.store.path(&self.current.object))
    }

    /// Job scripts name a version, and must go on getting what they were written for.
    fn require_same_content(&self, name: &StoreName) -> Result<()> {
        let Some(published) = self.remembered.versions.get(name) else {
            return Ok(());
        };
        let (number, module) = (published.generation, format!("{}/{name}", self.name()));
        match self.profile.generation(number)?.object == self.current.object {
            true => Ok(()),
            false => Err(refusal(
                format!(
                    "{module} was published as generation {number}, and generation {} holds something else",
                    self.current.number
                ),
                format!(
                    "choose another --version, or none; `rstore module retire {module} --remove` frees the name"
                ),
            )),
        }
    }

    fn version(&mut self, name: &StoreName) -> Result<&mut Version> {
        let known = joined(self.remembered.versions.keys());
        let problem = format!(
            "{}/{name} has not been published from the profile {}",
            self.name(),
            self.profile.name()
        );
        let version = self.remembered.versions.get_mut(name);
        version.ok_or_else(|| refusal(problem, format!("its versions are: {known}")))
    }

    /// The version that the current generation has, or else a name for it that is free.
    fn version_for_current(&self) -> StoreName {
        let (Remembered { versions, stem, .. }, number) = (&self.remembered, self.current.number);
        if let Some(name) = self.remembered.version_of(number) {
            return name.clone();
        }
        let field = |key: &str| self.current.members.iter().find_map(|it| it.meta.get(key));
        let own = field("stack")
            .or(field("version"))
            .map_or("0", String::as_str);
        let stem = stem.as_ref().map_or(own, StoreName::as_str);
        let suffixes = [String::new()]
            .into_iter()
            .chain((2u32..).map(|n| format!(".{n}")));
        let mut names = suffixes.map(|it| StoreName::lossy(&format!("{stem:.100}-g{number}{it}")));
        let free = names.find(|name| !versions.contains_key(name) && self.taken_by(name).is_none());
        free.expect("there are more names than versions")
    }

    fn claim(&self, version: &StoreName) -> Claim {
        Claim::Module(format!("{}/{version}", self.profile.name()))
    }

    fn add(&mut self, name: &StoreName) {
        let (remembered, generation) = (&mut self.remembered, self.current.number);
        let earlier = remembered.versions.remove(name);
        let mut held = earlier.map(|earlier| earlier.held).unwrap_or_default();
        held.insert(generation);
        let version = Version {
            generation,
            held,
            retired: false,
            choices: remembered.choices.clone(),
        };
        remembered.versions.insert(name.clone(), version);
        remembered.preferred.insert(generation, name.clone());
    }

    fn save(&mut self) -> Result<()> {
        let files = self.files()?;
        // First, so that no module is ever without its generation.
        for (name, version) in &self.remembered.versions {
            let object = self.profile.generation(version.generation)?.object;
            self.store.roots().claim(&object, &self.claim(name))?;
        }
        for (path, text) in files {
            disk::write_atomically(&path, text.as_bytes())?;
            self.touched.extend(path.parent().map(Path::to_owned));
        }
        let record = self.store.layout.module_settings(self.profile.name());
        let text = serde_json::to_vec_pretty(&self.remembered).doing("write", &record)?;
        let write = |new: &Path| {
            let mut file = disk::create_file(new, 0o644)?;
            file.write_all(&text).and_then(|()| file.sync_all())
        };
        swap(&record, write, || {
            Ok(self.profile.current_number()? == Some(self.current.number)
                && Remembered::of(self.store, self.profile.name())? == self.before
                && self.find_neighbours()? == self.neighbours)
        })
    }
}
