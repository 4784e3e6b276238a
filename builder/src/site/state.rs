//! What a plan is worked out from, as plain data.

use std::collections::{BTreeMap, BTreeSet};

use rstore_core::modules::Standing;
use rstore_core::{DerivationHash, Member, ObjectId, Profile, Store, StoreName};

use crate::error::Result;

#[derive(Clone, Debug)]
pub(super) struct Target {
    pub generation: u32,
    pub is_new: bool,
    pub is_current: bool,
    pub prefix: Option<ObjectId>,
    /// The version that its members give themselves.
    pub own_version: String,
}

/// What the store and the caches have.
#[derive(Clone, Debug, Default)]
pub(super) struct State {
    pub profiles: BTreeMap<StoreName, Held>,
    /// Declared releases that are not as the file says, for the profiles as they now are.
    pub stale_releases: BTreeSet<StoreName>,
    /// The same, of profiles' files for Spack.
    pub stale_spack: BTreeSet<StoreName>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Held {
    pub current: Option<u32>,
    /// Those that have not been collected.
    pub generations: BTreeMap<u32, Content>,
    pub last_number: u32,
    pub modules: Standing,
}

/// What a generation holds, or is to hold.
#[derive(Clone, Debug, Default)]
pub(super) struct Content {
    pub parts: BTreeSet<Part>,
    /// Unknown until its parts are built and merged.
    pub prefix: Option<ObjectId>,
}

/// A member, less its copy of the recipes: an edit that leaves a package alone changes no profile.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part {
    pub name: StoreName,
    /// Unknown until it is built.
    pub object: Option<ObjectId>,
    /// None where it has no recipe, as a member that was installed by its path.
    pub drv: Option<DerivationHash>,
    pub meta: BTreeMap<String, String>,
}

/// Whether rstore, and not a recipe, put this key into `meta`.
pub(super) fn is_engines(key: &str) -> bool {
    key.starts_with("rstore:")
}

impl Part {
    pub fn of(member: &Member) -> Self {
        let mut meta = member.meta.clone();
        meta.retain(|key, _| member.recipe.is_some() && !is_engines(key));
        Self {
            name: member.name.clone(),
            object: Some(member.object.clone()),
            drv: member.drv.filter(|_| member.recipe.is_some()),
            meta,
        }
    }
}

impl Content {
    pub fn of(members: &[Member], prefix: &ObjectId) -> Self {
        Self {
            parts: members.iter().map(Part::of).collect(),
            prefix: Some(prefix.clone()),
        }
    }
}

impl Held {
    pub fn of(store: &Store, profile: &Profile<'_>) -> Result<Self> {
        let all = profile.generations()?;
        let kept = all.iter().filter(|it| !it.retired);
        Ok(Self {
            current: profile.current_number()?,
            generations: BTreeMap::from_iter(
                kept.map(|it| (it.number, Content::of(&it.members, &it.object))),
            ),
            last_number: all.last().map_or(0, |it| it.number),
            modules: Standing::of(store, profile)?,
        })
    }

    /// The generation that holds just these, and the current one before others.
    pub fn holding(&self, parts: &BTreeSet<Part>) -> Option<u32> {
        let same = self.generations.iter().filter(|(_, it)| it.parts == *parts);
        let numbers = same.map(|(number, _)| *number);
        numbers.max_by_key(|number| (Some(*number) == self.current, *number))
    }

    /// The name of its module, while a version is published.
    pub fn module<'a>(&'a self, profile: &'a StoreName) -> Option<&'a StoreName> {
        let remembered = &self.modules.remembered;
        (!remembered.versions.is_empty()).then(|| remembered.name.as_ref().unwrap_or(profile))
    }
}
