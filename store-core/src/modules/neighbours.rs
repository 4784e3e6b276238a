//! Several profiles as versions of one module, which share its names and its one default.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Modules, Remembered, refusal};
use crate::{Profile, Result, Store, StoreName};

/// Another profile that is published under the same name, in one of the same folders.
#[derive(PartialEq)]
pub(super) struct Neighbour {
    pub profile: StoreName,
    pub remembered: Remembered,
    pub default: Option<StoreName>,
}

/// The profile that has published `module/version`: `chosen` if it has, or else the only one.
/// Where none has, the one of that name.
pub(super) fn publisher(
    store: &Store,
    chosen: Option<&StoreName>,
    module: &StoreName,
    version: &StoreName,
) -> Result<StoreName> {
    let mut found = Vec::new();
    for profile in store.profiles()? {
        let remembered = Remembered::of(store, profile.name())?;
        if remembered.module(&profile) == module && remembered.versions.contains_key(version) {
            found.push(profile.name().clone());
        }
    }
    match (chosen, &found[..]) {
        (_, []) => Ok(module.clone()),
        (None, [only]) => Ok(only.clone()),
        (Some(chosen), _) if found.contains(chosen) => Ok(chosen.clone()),
        _ => {
            let names = Vec::from_iter(found.iter().map(StoreName::as_str)).join(" and by ");
            Err(refusal(
                format!("{module}/{version} is published by {names}"),
                "name the profile that is meant with -p",
            ))
        }
    }
}

impl Remembered {
    pub(super) fn module<'a>(&'a self, profile: &'a Profile<'_>) -> &'a StoreName {
        self.name.as_ref().unwrap_or(profile.name())
    }

    /// The version that is a generation's own, if it has been published.
    pub fn version_of(&self, number: u32) -> Option<&StoreName> {
        let is_its = |name: &&StoreName| {
            self.versions
                .get(name)
                .is_some_and(|it| it.generation == number)
        };
        let preferred = self.preferred.get(&number).filter(is_its);
        preferred.or_else(|| self.versions.keys().find(is_its))
    }

    /// The version that a bare `module load` gives, as far as this profile has a say.
    pub(super) fn own_default(&self, profile: &Profile<'_>) -> Result<Option<StoreName>> {
        let is_offered = |name: &&StoreName| self.versions.get(name).is_some_and(|it| !it.retired);
        let current = profile.current()?;
        if self.default.is_some() || !current.members.is_empty() {
            let chosen = self.default.as_ref().or(self.version_of(current.number));
            return Ok(chosen.filter(is_offered).cloned());
        }
        for number in profile.way_back(&current)? {
            if let Some(version) = self.version_of(number).filter(is_offered)
                && !profile.generation(number)?.members.is_empty()
            {
                return Ok(Some(version.clone()));
            }
        }
        Ok(None)
    }
}

impl Modules<'_> {
    pub(super) fn find_neighbours(&self) -> Result<Vec<Neighbour>> {
        let shares_a_folder = |other: &Remembered| {
            let mut own = self.remembered.places.iter();
            own.any(|(dir, _)| other.places.iter().any(|(theirs, _)| theirs == dir))
        };
        let mut neighbours = Vec::new();
        for profile in self
            .store
            .profiles()?
            .iter()
            .filter(|it| it.name() != self.profile.name())
        {
            let remembered = Remembered::of(self.store, profile.name())?;
            if remembered.module(profile) == self.name() && shares_a_folder(&remembered) {
                neighbours.push(Neighbour {
                    profile: profile.name().clone(),
                    default: remembered.own_default(profile)?,
                    remembered,
                });
            }
        }
        Ok(neighbours)
    }

    /// The profile other than this one that has a version of this name.
    pub(super) fn taken_by(&self, version: &StoreName) -> Option<&StoreName> {
        let mut neighbours = self.neighbours.iter();
        Some(
            &neighbours
                .find(|it| it.remembered.versions.contains_key(version))?
                .profile,
        )
    }

    pub(super) fn require_free(&self, version: &StoreName) -> Result<()> {
        self.taken_by(version).map_or(Ok(()), |other| {
            let problem = format!(
                "{}/{version} is a version of the profile {other}",
                self.name()
            );
            Err(refusal(problem, "choose another --version"))
        })
    }

    /// Makes this profile's default the module's.
    pub(super) fn take_precedence(&mut self) {
        let others = self
            .neighbours
            .iter()
            .map(|it| it.remembered.precedence + 1);
        self.remembered.precedence = others.fold(self.remembered.precedence.max(1), u32::max);
    }

    /// The version that a bare `module load` gives.
    pub(super) fn default(&self) -> Result<Option<StoreName>> {
        self.default_in(None)
    }

    /// Those that are published in this `DIR`, or all.
    pub(super) fn neighbours_in(&self, dir: Option<&Path>) -> impl Iterator<Item = &Neighbour> {
        let is_meant = move |place: &Path| dir.is_none_or(|dir| dir == place);
        let all = self.neighbours.iter();
        all.filter(move |it| it.remembered.places.iter().any(|place| is_meant(&place.0)))
    }

    /// A folder's default must be a version that the folder has.
    pub(super) fn default_in(&self, dir: Option<&Path>) -> Result<Option<StoreName>> {
        let own = (
            self.profile.name(),
            &self.remembered,
            self.remembered.own_default(self.profile)?,
        );
        let others = self
            .neighbours_in(dir)
            .map(|it| (&it.profile, &it.remembered, it.default.clone()));
        let offers = others
            .chain([own])
            .filter_map(|(profile, remembered, default)| {
                Some((
                    remembered.precedence,
                    profile == self.name(),
                    profile,
                    default?,
                ))
            });
        Ok(offers.max().map(|(.., default)| default))
    }

    /// Those of all the module's profiles, and whether each is retired.
    pub(super) fn all_versions(&self, dir: Option<&Path>) -> BTreeMap<&StoreName, bool> {
        let all = self
            .neighbours_in(dir)
            .map(|it| &it.remembered)
            .chain([&self.remembered]);
        all.flat_map(|it| &it.versions)
            .map(|(name, it)| (name, it.retired))
            .collect()
    }
}
