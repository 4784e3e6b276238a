//! Modules as a site's file declares them: whole, and not as changes to what is remembered.

use std::collections::BTreeSet;
use std::path::PathBuf;

use nix::unistd::{AccessFlags, access};

use super::files::{require_unshared, written_text};
use super::{Changed, Choices, Format, Modules, Remembered};
use crate::{IoContext, LockedProfile, ObjectId, Profile, Result, Store, StoreName};

/// How a profile's current generation is to be published.
#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    pub module: StoreName,
    pub version: StoreName,
    /// That of the versions which rstore names.
    pub stem: Option<StoreName>,
    /// Besides those where it already is, whose files would otherwise go stale.
    pub places: BTreeSet<(PathBuf, Format)>,
    pub choices: Choices,
    pub gives_default: bool,
    /// The default, where it does not follow the profile.
    pub held_default: Option<StoreName>,
    /// Its other versions are offered.
    pub retired: BTreeSet<StoreName>,
}

/// A profile's modules as they are.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub remembered: Remembered,
    /// The version that a bare `module load` gives, which may be another profile's.
    pub default: Option<StoreName>,
    /// Files and folders that are missing, or are not as rstore would write them.
    pub stale: Vec<PathBuf>,
}

impl Standing {
    /// Writes nothing.
    pub fn of(store: &Store, profile: &Profile<'_>) -> Result<Self> {
        if Remembered::of(store, profile.name())?.versions.is_empty() {
            return Ok(Self::default());
        }
        let modules = Modules::read(store, profile)?;
        let folders = modules.folders().map(|(folder, _)| folder);
        let files = modules.files()?.into_iter().map(|(file, _)| file);
        Ok(Self {
            stale: folders.filter(|it| !it.is_dir()).chain(files).collect(),
            default: modules.default()?,
            remembered: modules.remembered,
        })
    }
}

impl Declared {
    pub fn folders(&self) -> impl Iterator<Item = (PathBuf, Format)> {
        let places = self.places.iter();
        places.map(|(dir, format)| (dir.join(self.module.as_str()), *format))
    }

    /// Fails, having written nothing, for what would stop `declare` once the profile has switched.
    pub fn admit(&self, store: &Store, prefix: Option<&ObjectId>) -> Result<()> {
        prefix.map_or(Ok(()), |id| self.choices.admit(&store.path(id)))?;
        for (folder, format) in self.folders() {
            require_unshared(store, &folder)?;
            for name in [self.version.as_str(), ".modulerc"] {
                written_text(&folder.join(format.file_name(name)))?;
            }
        }
        Ok(())
    }

    pub fn require_writable(&self) -> Result<()> {
        self.folders().try_for_each(|(folder, _)| {
            let nearest = folder.ancestors().find(|it| it.exists()).unwrap_or(&folder);
            let allowed = access(nearest, AccessFlags::W_OK | AccessFlags::X_OK);
            allowed
                .map_err(std::io::Error::from)
                .doing("write", &folder)
        })
    }
}

/// Publishes a profile's current generation, and replaces what the profile remembers.
pub fn declare(store: &Store, profile: &LockedProfile<'_>, declared: &Declared) -> Result<Changed> {
    Modules::change(store, profile, |modules| {
        let remembered = &mut modules.remembered;
        if remembered.versions.is_empty() {
            *remembered = Remembered::default();
            remembered.name = Some(declared.module.clone());
        }
        remembered.places.extend(declared.places.clone());
        remembered.choices = declared.choices.clone();
        remembered.stem = declared.stem.clone();
        remembered.default = declared.held_default.clone();
        modules.neighbours = modules.find_neighbours()?;
        modules.require_publishable()?;
        modules.require_same_content(&declared.version)?;
        modules.require_free(&declared.version)?;
        modules.add(&declared.version);
        for (name, version) in &mut modules.remembered.versions {
            version.retired = declared.retired.contains(name);
        }
        if declared.gives_default {
            modules.take_precedence();
        }
        for (folder, _) in declared.folders() {
            store.create_folder(&folder)?;
        }
        modules.save().map(|()| None)
    })
}
