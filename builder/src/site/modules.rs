//! The part of a plan that names versions, moves defaults, and retires and removes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rstore_core::StoreName;
use rstore_core::modules::{Choices, Declared};

use super::change::Change;
use super::file::{DefaultKey, ModuleName, ProfileTable, SiteFile, mistake};
use super::state::Target;
use super::state::{Held, State};
use crate::error::Result;

/// A version to retire or remove, once all else is published.
#[derive(Debug)]
pub(super) struct Withdrawal {
    pub profile: StoreName,
    pub version: StoreName,
    pub remove: bool,
}

#[derive(Default)]
pub(super) struct ModulePlan {
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
    pub declared: Vec<(StoreName, Declared)>,
    pub withdrawals: Vec<Withdrawal>,
}

/// For one group of profiles that share folders.
struct ModulePlanner<'a> {
    group: BTreeSet<&'a StoreName>,
    site: &'a SiteFile,
    state: &'a State,
    targets: &'a BTreeMap<StoreName, Target>,
    /// The profile of each version that is published, or is about to be.
    owners: BTreeMap<ModuleName, &'a StoreName>,
    /// What a bare `module load` gives, as the plan so far leaves it.
    defaults: BTreeMap<StoreName, StoreName>,
    plan: &'a mut ModulePlan,
}

/// Variables have no order in the file.
fn sorted(choices: &Choices) -> Choices {
    let mut choices = choices.clone();
    choices.variables.sort();
    choices
}

pub(super) fn plan_modules(
    site: &SiteFile,
    state: &State,
    targets: &BTreeMap<StoreName, Target>,
) -> Result<ModulePlan> {
    let (mut plan, mut published) = (ModulePlan::default(), BTreeSet::new());
    for group in groups(site, state) {
        published.extend(ModulePlanner::new(group, site, state, targets, &mut plan).plan()?);
    }
    let unknown = site.modules.retired.difference(&published);
    let unknown = unknown.filter(|it| !site.modules.removed.contains(it));
    plan.notes = Vec::from_iter(
        unknown.map(|it| format!("{it} is listed as retired, and is not published here")),
    );
    Ok(plan)
}

/// Profiles share names and defaults only where they share a folder, so each partition may have
/// its own `rocm/6.4` on its own `MODULEPATH`.
fn groups<'a>(site: &'a SiteFile, state: &'a State) -> Vec<BTreeSet<&'a StoreName>> {
    let mut dirs: BTreeMap<&StoreName, BTreeSet<&PathBuf>> = BTreeMap::new();
    for (name, table) in site.kept_profiles().filter(|it| it.1.module.is_some()) {
        dirs.insert(name, table.places.iter().map(|it| &it.dir).collect());
    }
    for (name, held) in &state.profiles {
        let places = held.modules.remembered.places.iter();
        dirs.entry(name).or_default().extend(places.map(|it| &it.0));
    }
    let mut groups: Vec<(BTreeSet<&StoreName>, BTreeSet<&PathBuf>)> = Vec::new();
    for (name, own) in dirs {
        let mut joined = (BTreeSet::from([name]), own.clone());
        for (names, theirs) in groups.extract_if(.., |it| !it.1.is_disjoint(&own)) {
            joined.0.extend(names);
            joined.1.extend(theirs);
        }
        groups.push(joined);
    }
    groups.into_iter().map(|(names, _)| names).collect()
}

impl<'a> ModulePlanner<'a> {
    fn new(
        group: BTreeSet<&'a StoreName>,
        site: &'a SiteFile,
        state: &'a State,
        targets: &'a BTreeMap<StoreName, Target>,
        plan: &'a mut ModulePlan,
    ) -> Self {
        let (mut owners, mut defaults) = (BTreeMap::new(), BTreeMap::new());
        for (profile, held) in state.profiles.iter().filter(|it| group.contains(it.0)) {
            let Some(module) = held.module(profile) else {
                continue;
            };
            let versions = held.modules.remembered.versions.keys();
            owners.extend(versions.map(|it| (ModuleName::of(module, it), profile)));
            defaults.extend(held.modules.default.clone().map(|it| (module.clone(), it)));
        }
        Self {
            site,
            state,
            targets,
            owners,
            defaults,
            plan,
            group,
        }
    }

    fn tables(&self) -> Vec<(&'a StoreName, &'a ProfileTable)> {
        let all = self.site.kept_profiles();
        all.filter(|it| self.group.contains(it.0)).collect()
    }

    /// Returns every version that the group has or gets.
    fn plan(mut self) -> Result<Vec<ModuleName>> {
        let (tables, nothing) = (self.tables().into_iter(), Held::default());
        let mut tables = Vec::from_iter(tables.map(|it| (self.gives_default(it.0, it.1), it)));
        tables.sort_by_key(|(gives_default, _)| !gives_default);
        for (gives_default, (profile, table)) in tables {
            let held = self.state.profiles.get(profile).unwrap_or(&nothing);
            self.require_same_name(profile, table, held)?;
            if let Some(module) = &table.module {
                self.declare(profile, module, held, gives_default)?;
            }
        }
        self.withdraw()?;
        Ok(self.owners.into_keys().collect())
    }

    fn is_removed(&self, module: &ModuleName) -> bool {
        self.site.modules.removed.contains(module)
    }

    fn is_withdrawn(&self, module: &ModuleName) -> bool {
        self.site.modules.retired.contains(module) || self.is_removed(module)
    }

    /// Where no profile claims it, the default stays with the one that has it, or goes to the first.
    fn gives_default(&self, profile: &StoreName, table: &ProfileTable) -> bool {
        let Some(ModuleName { name, .. }) = &table.module else {
            return false;
        };
        let rivals = || {
            let all = self.tables().into_iter();
            all.filter(|(_, it)| it.module.as_ref().is_some_and(|it| it.name == *name))
        };
        let claimant = rivals().find(|it| it.1.claims_default()).map(|it| it.0);
        let present = self.defaults.get(name).map(|it| ModuleName::of(name, it));
        let present = present.and_then(|it| self.owners.get(&it).copied());
        let is_offered =
            |table: &ProfileTable| table.module.iter().all(|it| !self.is_withdrawn(it));
        let first = rivals().min_by_key(|it| !is_offered(it.1)).map(|it| it.0);
        claimant.or(present).or(first) == Some(profile)
    }

    /// Job scripts name a module, so it stays until the file removes its versions.
    fn require_same_name(
        &self,
        profile: &StoreName,
        table: &ProfileTable,
        held: &Held,
    ) -> Result<()> {
        let Some(old) = held.module(profile) else {
            return Ok(());
        };
        let mut versions = held.modules.remembered.versions.keys();
        let hint = match &table.module {
            Some(new) if new.name == *old => return Ok(()),
            Some(new) => format!("publish {} from a profile of another name", new.name),
            None if versions.all(|it| self.is_removed(&ModuleName::of(old, it))) => return Ok(()),
            None => format!("add module = \"{old}\", or list each of its versions in `removed`"),
        };
        Err(mistake(
            format!("the profile {profile} is published as {old}"),
            hint,
        ))
    }

    /// The declared version, unless that name stands for other content.
    fn version(
        &self,
        profile: &StoreName,
        module: &ModuleName,
        held: &Held,
        gives_default: bool,
    ) -> Result<StoreName> {
        let (target, remembered) = (&self.targets[profile], &held.modules.remembered);
        let in_full = |version: &StoreName| ModuleName::of(&module.name, version);
        let is_same = |version: &&StoreName| {
            let published = remembered.versions.get(*version);
            let content = published.and_then(|it| held.generations.get(&it.generation));
            content.is_some_and(|it| it.prefix == target.prefix)
        };
        if let Some(version) = &module.version {
            // On a new cluster, a name that the file has withdrawn is of an earlier build.
            let is_spent = self.is_removed(module) || gives_default && self.is_withdrawn(module);
            match self.owners.get(module) {
                Some(other) if *other != profile => {
                    let problem = format!("{module} is a version of the profile {other}");
                    return Err(mistake(problem, format!("give {profile} another version")));
                }
                Some(_) if is_same(&version) => return Ok(version.clone()),
                None if !is_spent => return Ok(version.clone()),
                _ => {}
            }
        }
        let stem = module.version.as_ref();
        let stem = stem.map_or(target.own_version.as_str(), StoreName::as_str);
        let start = format!("{stem:.100}-g");
        let is_of_stem =
            |it: &&StoreName| module.version.is_none() || it.as_str().starts_with(&start);
        let known = remembered.version_of(target.generation).into_iter();
        let mut known = known.chain(remembered.versions.keys());
        if let Some(version) = known.find(|it| is_same(it) && is_of_stem(it)) {
            return Ok(version.clone());
        }
        let suffixes = std::iter::once(String::new()).chain((2u32..).map(|it| format!(".{it}")));
        let mut names =
            suffixes.map(|it| StoreName::lossy(&format!("{start}{}{it}", target.generation)));
        let is_free = |it: ModuleName| !self.owners.contains_key(&it) && !self.is_withdrawn(&it);
        Ok((names.find(|it| is_free(in_full(it)))).expect("there are more names than versions"))
    }

    fn declare(
        &mut self,
        profile: &'a StoreName,
        module: &ModuleName,
        held: &Held,
        gives_default: bool,
    ) -> Result<()> {
        let (table, remembered) = (&self.site.profiles[profile], &held.modules.remembered);
        let in_full = |version: &StoreName| ModuleName::of(&module.name, version);
        let version = self.version(profile, module, held, gives_default)?;
        if self.is_removed(&in_full(&version)) {
            return Err(mistake(
                format!(
                    "{} is removed, but is what the profile {profile} declares",
                    in_full(&version)
                ),
                "take `module` out of that profile, or write `delete = true` in it",
            ));
        }
        let own = || remembered.versions.keys().chain([&version]);
        let held_default = match &table.default {
            DefaultKey::Held(default) if own().all(|it| it != default) => {
                return Err(mistake(
                    format!(
                        "the default {} is no version of the profile {profile}",
                        in_full(default)
                    ),
                    "write `default = true`, or a version that `rstore inventory` lists for it",
                ));
            }
            DefaultKey::Held(default) => Some(default.clone()),
            DefaultKey::Follows(_) => None,
        };
        let declared = Declared {
            module: module.name.clone(),
            stem: module.version.clone(),
            places: table
                .places
                .iter()
                .map(|it| (it.dir.clone(), it.format))
                .collect(),
            choices: table.choices(),
            gives_default,
            held_default,
            retired: own()
                .filter(|it| self.is_withdrawn(&in_full(it)))
                .cloned()
                .collect(),
            version,
        };
        let changes = self.differences(profile, held, &declared);
        self.owners.insert(in_full(&declared.version), profile);
        if gives_default {
            let default = declared.held_default.as_ref().unwrap_or(&declared.version);
            self.defaults.insert(module.name.clone(), default.clone());
        }
        if !changes.is_empty() || !self.targets[profile].is_current {
            self.plan.declared.push((profile.clone(), declared));
        }
        self.plan.changes.extend(changes);
        Ok(())
    }

    fn differences(&self, profile: &StoreName, held: &Held, declared: &Declared) -> Vec<Change> {
        let (remembered, mut changes) = (&held.modules.remembered, Vec::new());
        let in_full = |version: &StoreName| ModuleName::of(&declared.module, version).to_string();
        let module = in_full(&declared.version);
        // A folder that is gone is made again only if the file names it.
        let folders = BTreeSet::from_iter(declared.folders().map(|(folder, _)| folder));
        let is_stale = (held.modules.stale.iter())
            .any(|path| path.ancestors().take(2).any(|it| folders.contains(it)));
        let target = &self.targets[profile];
        match remembered.versions.get(&declared.version) {
            None => changes.push(Change::Publish {
                module,
                profile: profile.clone(),
                instead_of: declared
                    .stem
                    .as_ref()
                    .filter(|it| **it != declared.version)
                    .map(in_full),
            }),
            Some(version)
                if is_stale
                    || target.is_current && version.generation != target.generation
                    || sorted(&version.choices) != declared.choices
                    || !declared.places.is_subset(&remembered.places) =>
            {
                changes.push(Change::Rewrite { module });
            }
            Some(_) => {}
        }
        let default = declared.held_default.as_ref().unwrap_or(&declared.version);
        let was = self.defaults.get(&declared.module);
        if declared.gives_default
            && !declared.retired.contains(default)
            && (was != Some(default) || remembered.default != declared.held_default)
        {
            changes.push(Change::Default {
                module: in_full(default),
                was: was.map(in_full),
            });
        }
        let names = BTreeSet::from_iter(remembered.versions.keys().chain([&declared.version]));
        for name in names {
            let (module, is_retired) = (
                in_full(name),
                remembered.versions.get(name).is_some_and(|it| it.retired),
            );
            match (is_retired, declared.retired.contains(name)) {
                _ if self.is_removed(&ModuleName::of(&declared.module, name)) => {}
                (false, true) => changes.push(Change::Retire { module }),
                (true, false) => changes.push(Change::Restore { module }),
                _ => {}
            }
        }
        changes
    }

    fn withdraw(&mut self) -> Result<()> {
        let lists = &self.site.modules;
        let is_default = |it: &ModuleName| self.defaults.get(&it.name) == it.version.as_ref();
        let mut listed = Vec::from_iter(lists.retired.union(&lists.removed));
        // A default may go only after all the others.
        listed.sort_by_key(|it| is_default(it));
        for module in listed {
            let remove = lists.removed.contains(module);
            let (Some(profile), Some(version)) = (self.owners.get(module), &module.version) else {
                continue;
            };
            let is_offered = |it: &ModuleName| it.name == module.name && !self.is_hidden(it);
            if is_default(module) && self.owners.keys().any(is_offered) {
                return Err(mistake(
                    format!("{module} is retired or removed, but would be the default"),
                    "write `default = true` in the profile that is to take its place",
                ));
            }
            if remove || !self.is_declared(profile) && !self.is_retired_now(module) {
                let module = module.to_string();
                self.plan.changes.push(match remove {
                    true => Change::Remove { module },
                    false => Change::Retire { module },
                });
                self.plan.withdrawals.push(Withdrawal {
                    profile: (*profile).clone(),
                    version: version.clone(),
                    remove,
                });
            }
        }
        Ok(())
    }

    /// Whether the file says how this profile is published.
    fn is_declared(&self, profile: &StoreName) -> bool {
        let table = self.site.profiles.get(profile);
        table.is_some_and(|it| !it.delete && it.module.is_some())
    }

    fn is_retired_now(&self, module: &ModuleName) -> bool {
        let held = self.state.profiles.get(self.owners[module]);
        let version = held.zip(module.version.as_ref());
        let version = version.and_then(|(held, it)| held.modules.remembered.versions.get(it));
        version.is_some_and(|it| it.retired)
    }

    /// Once the plan is carried out.
    fn is_hidden(&self, module: &ModuleName) -> bool {
        self.is_withdrawn(module)
            || !self.is_declared(self.owners[module]) && self.is_retired_now(module)
    }
}
