//! Profiles: numbered generations of a merged prefix, one of which is current.

mod change;
mod copies;
mod merge;
pub(crate) mod prefix;
mod release;
mod whole;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::fs::read::read_json;
use crate::{DerivationHash, Error, IoContext, ObjectId, Result, Store, StoreName, disk};
pub use change::LockedProfile;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: StoreName,
    pub object: ObjectId,
    pub drv: Option<DerivationHash>,
    pub gfx: Vec<String>,
    pub variant: BTreeMap<String, String>,
    pub meta: BTreeMap<String, String>,
    pub recipe: Option<Recipe>,
}

/// A recipe folder that builds a member again, and its package's name there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub object: ObjectId,
    pub package: String,
}

impl Member {
    /// An object as the output of `drv`, or else of any derivation that it has served.
    pub fn of(store: &Store, object: ObjectId, drv: Option<DerivationHash>) -> Result<Self> {
        store.roots().hold_usable(&object)?;
        let mut realisations = store.records().realisations(&object)?.into_values();
        let made = realisations.find(|made| drv.is_none_or(|drv| drv == made.drv));
        let drv = drv.or(made.as_ref().map(|made| made.drv));
        let (gfx, variant, mut meta) = made.map(|m| (m.gfx, m.variant, m.meta)).unwrap_or_default();
        meta.remove(crate::Maker::KEY);
        Ok(Self {
            name: object.name.clone(),
            object,
            drv,
            gfx,
            variant,
            meta,
            recipe: None,
        })
    }
}

/// `gfx` and the other options, as typed. One that held a credential has no value.
pub type GivenOptions = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Released {
    pub name: StoreName,
    pub sequence: u64,
    pub created: u64,
    /// The generation that undoing it leads to.
    pub previous: Option<u32>,
    pub undone: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Generation {
    pub number: u32,
    pub object: ObjectId,
    pub members: Vec<Member>,
    pub user: String,
    pub host: String,
    pub created: u64,
    pub command: String,
    pub rstore: String,
    /// Those that the next install keeps. The first rstore recorded none.
    #[serde(default)]
    pub options: Option<GivenOptions>,
    /// When it last stopped being current.
    pub replaced: Option<u64>,
    /// The generation that was current when it was made.
    #[serde(default)]
    pub parent: Option<u32>,
    /// Where rolling back leads, step by step, as of when it last became current.
    #[serde(default)]
    pub way_back: Option<Vec<u32>>,
    /// The release that it is, if it came from one.
    #[serde(default)]
    pub release: Option<Released>,
    /// Its record outlives it, so that its number is never used again.
    #[serde(skip)]
    pub retired: bool,
}

impl Generation {
    pub fn members_not_in(&self, other: &Self) -> Vec<&Member> {
        let is_theirs = |own: &Member| {
            other
                .members
                .iter()
                .any(|it| it.object == own.object && it.drv == own.drv)
        };
        self.members.iter().filter(|it| !is_theirs(it)).collect()
    }
}

pub struct Profile<'a> {
    store: &'a Store,
    name: StoreName,
}

impl Store {
    /// A profile to read. It need not exist.
    pub fn profile(&self, name: StoreName) -> Profile<'_> {
        Profile { store: self, name }
    }

    pub fn profiles(&self) -> Result<Vec<Profile<'_>>> {
        let names = disk::names_in(&self.layout.all_generations())?;
        let names = names.iter().flat_map(|name| name.parse());
        let profiles = names.map(|name| self.profile(name));
        Ok(profiles.filter(|profile| !profile.is_stray()).collect())
    }
}

impl Profile<'_> {
    pub fn name(&self) -> &StoreName {
        &self.name
    }

    /// Whether it is only someone's file or folder. One that cannot be read may be a profile.
    fn is_stray(&self) -> bool {
        let layout = &self.store.layout;
        let is_empty = || self.numbers().is_ok_and(|numbers| numbers.is_empty());
        layout.generations(&self.name).is_file()
            || !layout.profile(&self.name).is_symlink()
                && !layout.staged(&self.name).exists()
                && is_empty()
    }

    fn link(&self, number: u32) -> PathBuf {
        self.store.layout.generation(&self.name, number)
    }

    fn numbers(&self) -> Result<Vec<u32>> {
        let names = disk::names_in(&self.store.layout.generations(&self.name))?;
        let numbers = names.iter().filter_map(|name| name.strip_suffix(".json"));
        let mut numbers: Vec<u32> = numbers.flat_map(str::parse).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// Oldest first, with the retired ones.
    pub fn generations(&self) -> Result<Vec<Generation>> {
        let numbers = self.numbers()?.into_iter();
        numbers.map(|number| self.generation(number)).collect()
    }

    pub fn generation(&self, number: u32) -> Result<Generation> {
        let record = self.store.layout.generation_record(&self.name, number);
        let mut generation: Generation =
            read_json(&record)?.ok_or_else(|| self.lacks(format!("no generation {number}")))?;
        let link = self.link(number);
        let found = disk::if_present(link.symlink_metadata()).doing("read", &link)?;
        generation.retired = found.is_none();
        Ok(generation)
    }

    /// None before anything has been installed.
    pub fn current_number(&self) -> Result<Option<u32>> {
        let link = self.store.layout.profile(&self.name);
        let target = disk::if_present(fs::read_link(&link)).doing("read", &link)?;
        let number = |target: PathBuf| target.file_name()?.to_str()?.parse().ok();
        let damaged = || Error::Damaged {
            path: link.clone(),
            reason: "it does not lead to a generation".to_owned(),
        };
        target.map(|t| number(t).ok_or_else(damaged)).transpose()
    }

    /// The current generation, kept for as long as `shell` lives.
    ///
    /// It takes no lock, so that no login waits for a collection.
    pub fn activate(&self, shell: &crate::Shell) -> Result<Generation> {
        loop {
            let generation = self.current()?;
            // A read-only mount or a full disk must not keep a user from the toolchain.
            let _ = self.store.roots().lease_to_shell(&generation.object, shell);
            // No switch runs beside a collection, so one that could retire it has yet to start.
            if self.current_number()? == Some(generation.number) {
                return Ok(generation);
            }
        }
    }

    pub fn current_if_any(&self) -> Result<Option<Generation>> {
        let number = self.current_number()?;
        number.map(|number| self.generation(number)).transpose()
    }

    /// The generations that rolling back from this one leads to, less the retired ones.
    pub fn way_back(&self, from: &Generation) -> Result<Vec<u32>> {
        let mut steps = from.way_back.clone().unwrap_or_default();
        // The first rstore recorded only what each generation was made from.
        let mut earlier = from.way_back.is_none().then(|| from.clone());
        while let Some(Generation { number, parent, .. }) = earlier {
            let below = parent.filter(|parent| *parent < number);
            let below = below.unwrap_or(number.saturating_sub(1));
            earlier = read_json(&self.store.layout.generation_record(&self.name, below))?;
            steps.extend(earlier.as_ref().map(|_| below));
        }
        steps.retain(|number| self.link(*number).is_symlink());
        Ok(steps)
    }

    pub fn current(&self) -> Result<Generation> {
        let Some(number) = self.current_number()? else {
            let mut hint = format!("`rstore profile install TARGET -p {}` makes it", self.name);
            let mut others = self.store.profiles()?;
            others.retain(|other| other.name != self.name);
            if !others.is_empty() {
                let names = Vec::from_iter(others.iter().map(|other| other.name.as_str()));
                hint += &format!("; or choose one with -p: {}", names.join(", "));
            }
            let problem = format!("there is no profile {}", self.name);
            return Err(Error::NotThere { problem, hint });
        };
        self.generation(number)
    }

    fn lacks(&self, what: String) -> Error {
        Error::NotThere {
            problem: format!("the profile {} has {what}", self.name),
            hint: format!("see `rstore profile history -p {}`", self.name),
        }
    }
}
