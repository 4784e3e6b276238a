//! A profile's module files: one version for each published generation, and a default that
//! follows the profile. They are all written from what the profile remembers.

mod cray;
mod externals;
mod files;
mod syntax;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rstore_core::{Claim, Generation, LockedProfile, Store, StoreName, disk};
use serde::{Deserialize, Serialize};

use crate::error::{CommandError, Result};
use crate::output::joined;
pub use externals::spack_packages;
pub use syntax::Format;

/// What a site chose to put into its modules.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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

#[derive(Debug, Serialize, Deserialize)]
struct Version {
    generation: u32,
    /// Every generation that it has ever been, since programs were linked against them.
    held: BTreeSet<u32>,
    retired: bool,
    /// As they were, so that a loaded module unloads the way it loaded.
    choices: Choices,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Remembered {
    pub choices: Choices,
    /// The default, where it does not follow the profile.
    pub default: Option<StoreName>,
    pub places: BTreeSet<(PathBuf, Format)>,
    /// The last version that the site named, and the stem of those that rstore names.
    stem: Option<StoreName>,
    versions: BTreeMap<StoreName, Version>,
    /// Which version is a generation's own, where it has several.
    preferred: BTreeMap<u32, StoreName>,
}

pub struct Modules<'a> {
    store: &'a Store,
    profile: &'a LockedProfile<'a>,
    pub remembered: Remembered,
}

impl<'a> Modules<'a> {
    pub fn of(store: &'a Store, profile: &'a LockedProfile<'a>) -> Result<Self> {
        Ok(Self {
            store,
            profile,
            remembered: profile.module_settings()?,
        })
    }

    /// Publishes the current generation in a folder, and returns its module file.
    pub fn publish(
        &mut self,
        dir: PathBuf,
        format: Format,
        version: Option<StoreName>,
    ) -> Result<PathBuf> {
        let generation = self.profile.current()?;
        let prefix = self.store.path(&generation.object);
        if self.remembered.choices.cray && cray::rocm_version(&prefix).is_none() {
            return Err(CommandError::wrong_request(
                "a Cray module needs lib/pkgconfig/rocm.pc, and this profile has none",
            )
            .hint(
                "install rocm, rocm-libs or a vendor stack in it, or pass --reset without --cray",
            ));
        }
        self.remembered.stem = version.clone().or(self.remembered.stem.take());
        let version = version.unwrap_or_else(|| self.version_for(&generation));
        if let Some(default) = self
            .remembered
            .default
            .clone()
            .filter(|default| *default != version)
        {
            self.version(&default)?;
        }
        let folder = dir.join(self.profile.name().as_str());
        self.store.create_folder(&folder)?;
        self.remembered.places.insert((dir, format));
        self.add(&version, &generation);
        self.save()?;
        Ok(folder.join(format.file_name(version.as_str())))
    }

    /// After a switch, makes `module load` give the current generation.
    pub fn follow(&mut self) -> Result {
        if self.remembered.places.is_empty() {
            return Ok(());
        }
        let generation = self.profile.current()?;
        let version = self.version_for(&generation);
        match self.remembered.versions.get_mut(&version) {
            Some(known) if known.generation == generation.number => known.retired = false,
            _ => self.add(&version, &generation),
        }
        self.save()
    }

    /// Hides a version. With `remove` its files go, and its generations are roots no more.
    pub fn retire(&mut self, name: &StoreName, remove: bool) -> Result {
        let is_default = self.default()?.as_ref() == Some(name);
        let mut others = self
            .remembered
            .versions
            .iter()
            .filter(|(other, _)| *other != name);
        if is_default && others.any(|(_, other)| !other.retired) {
            return Err(CommandError::wrong_request(format!("{name} is the default, so users would get some other version"))
                .hint("first choose which, with `rstore profile switch N` or `rstore module --default VERSION`"));
        }
        let version = self.version(name)?;
        version.retired = true;
        let held = version.held.clone();
        if is_default && self.remembered.default.is_some() {
            self.remembered.default = None;
        }
        if !remove {
            return self.save();
        }
        self.remove_files(name)?;
        self.remembered.versions.remove(name);
        self.save()?;
        // Last, so that no module is ever without its generation.
        for number in held {
            self.store
                .unclaim(&self.profile.generation(number)?.object, &self.claim(name))?;
        }
        Ok(())
    }

    fn version(&mut self, name: &StoreName) -> Result<&mut Version> {
        let known = joined(self.remembered.versions.keys(), ", ");
        self.remembered.versions.get_mut(name).ok_or_else(|| {
            CommandError::wrong_request(format!(
                "{}/{name} has not been published",
                self.profile.name()
            ))
            .hint(format!("its versions are: {known}"))
        })
    }

    fn version_for(&self, generation: &Generation) -> StoreName {
        let Remembered {
            versions,
            preferred,
            stem,
            ..
        } = &self.remembered;
        let is_its = |name: &&StoreName| {
            versions
                .get(name)
                .is_some_and(|v| v.generation == generation.number)
        };
        let field = |key: &str| {
            generation
                .members
                .iter()
                .find_map(|member| member.meta.get(key))
        };
        preferred
            .get(&generation.number)
            .filter(is_its)
            .cloned()
            .unwrap_or_else(|| {
                let own = field("stack")
                    .or(field("version"))
                    .map_or("0", String::as_str);
                let stem = stem.as_ref().map_or(own, StoreName::as_str);
                StoreName::lossy(&format!("{stem:.100}-g{}", generation.number))
            })
    }

    fn default(&self) -> Result<Option<StoreName>> {
        let chosen = self.remembered.default.clone();
        let name = chosen.unwrap_or(self.version_for(&self.profile.current()?));
        let is_offered = self
            .remembered
            .versions
            .get(&name)
            .is_some_and(|version| !version.retired);
        Ok(is_offered.then_some(name))
    }

    fn claim(&self, version: &StoreName) -> Claim {
        Claim::Module(format!("{}/{version}", self.profile.name()))
    }

    fn add(&mut self, name: &StoreName, generation: &Generation) {
        let Remembered {
            versions,
            preferred,
            choices,
            ..
        } = &mut self.remembered;
        let mut held = versions
            .remove(name)
            .map(|earlier| earlier.held)
            .unwrap_or_default();
        held.insert(generation.number);
        let version = Version {
            generation: generation.number,
            held,
            retired: false,
            choices: choices.clone(),
        };
        versions.insert(name.clone(), version);
        preferred.insert(generation.number, name.clone());
    }

    fn save(&self) -> Result {
        let files = self.files()?;
        // First, so that no module is ever without its generation.
        for (name, version) in &self.remembered.versions {
            self.store.claim(
                &self.profile.generation(version.generation)?.object,
                &self.claim(name),
            )?;
        }
        files
            .iter()
            .try_for_each(|(path, text)| disk::write_atomically(path, text.as_bytes()))?;
        Ok(self.profile.remember_module_settings(&self.remembered)?)
    }
}
