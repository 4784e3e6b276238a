//! From a file and a state to changes, without side effects. A dry run and a real one share it.

use std::collections::{BTreeMap, BTreeSet};

use rstore_core::StoreName;
use rstore_core::modules::Declared;

use super::change::Change;
use super::file::{SiteFile, mistake};
use super::modules::{Withdrawal, plan_modules};
use super::state::Target;
use super::state::{Content, Held, Part, State};
use crate::error::Result;

#[derive(Debug, Default)]
pub(super) struct Plan {
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
    /// The generation that each declared profile is to be at.
    pub targets: BTreeMap<StoreName, Target>,
    /// Modules to write. Those that give a default are first, so that it moves in one step.
    pub declared: Vec<(StoreName, Declared)>,
    pub withdrawals: Vec<Withdrawal>,
}

impl Plan {
    /// The profiles of which users or nodes would get something that they do not get now.
    pub fn to_test<'a>(&'a self, site: &'a SiteFile) -> BTreeSet<&'a StoreName> {
        let of = |change: &'a Change| match change {
            Change::Install { profile, .. }
            | Change::Switch { profile, .. }
            | Change::Publish { profile, .. } => vec![profile],
            Change::Release { name } => site.releases[name].profiles().collect(),
            _ => Vec::new(),
        };
        self.changes.iter().flat_map(of).collect()
    }
}

/// `wanted` has each profile that the file keeps.
pub(super) fn plan(
    site: &SiteFile,
    wanted: &BTreeMap<StoreName, Content>,
    state: &State,
) -> Result<Plan> {
    let (mut plan, nothing) = (Plan::default(), Held::default());
    for (name, content) in wanted {
        let held = state.profiles.get(name).unwrap_or(&nothing);
        let target = target(content, held);
        plan.changes.extend(step(name, &target, content, held));
        plan.targets.insert(name.clone(), target);
    }
    let modules = plan_modules(site, state, &plan.targets)?;
    (plan.declared, plan.withdrawals) = (modules.declared, modules.withdrawals);
    plan.changes.extend(modules.changes);
    plan.notes.extend(modules.notes);

    let moves = |profile: &StoreName| !plan.targets[profile].is_current;
    for (name, table) in site.kept_profiles() {
        let file = table.spack.as_ref();
        let file = file.filter(|_| moves(name) || state.stale_spack.contains(name));
        plan.changes.extend(file.map(|file| Change::Spack {
            profile: name.clone(),
            file: site.folder.join(file),
        }));
    }
    for (name, table) in &site.releases {
        let (is_stale, name) = (state.stale_releases.contains(name), name.clone());
        plan.changes.extend(match table.delete {
            true => is_stale.then_some(Change::DeleteRelease { name }),
            false => (is_stale || table.profiles().any(moves)).then_some(Change::Release { name }),
        });
    }
    for (name, held) in &state.profiles {
        match site.profiles.get(name) {
            Some(table) if table.delete => {
                plan.changes.push(deletion(name, held, &plan.withdrawals)?);
            }
            Some(_) => {}
            None => (plan.notes).push(format!("the file has no profile {name}, which stays")),
        }
    }
    Ok(plan)
}

fn target(content: &Content, held: &Held) -> Target {
    let known = held.holding(&content.parts);
    let field = |key: &str| content.parts.iter().find_map(|it| it.meta.get(key));
    let prefix = known.map_or(&content.prefix, |number| &held.generations[&number].prefix);
    Target {
        generation: known.unwrap_or(held.last_number + 1),
        is_new: known.is_none(),
        is_current: known.is_some() && known == held.current,
        prefix: prefix.clone(),
        own_version: (field("stack").or(field("version"))).map_or("0".to_owned(), String::clone),
    }
}

fn step(name: &StoreName, target: &Target, content: &Content, held: &Held) -> Option<Change> {
    let (profile, generation) = (name.clone(), target.generation);
    if !target.is_new {
        return (!target.is_current).then_some(Change::Switch {
            profile,
            generation,
        });
    }
    let current = held.current.and_then(|it| held.generations.get(&it));
    let (old, new) = (current.cloned().unwrap_or_default().parts, &content.parts);
    let names = |one: &BTreeSet<Part>, other: &BTreeSet<Part>| -> BTreeSet<StoreName> {
        one.difference(other).map(|it| it.name.clone()).collect()
    };
    let (coming, going) = (names(new, &old), names(&old, new));
    Some(Change::Install {
        profile,
        generation,
        added: coming.difference(&going).cloned().collect(),
        changed: coming.intersection(&going).cloned().collect(),
        dropped: going.difference(&coming).cloned().collect(),
    })
}

fn deletion(name: &StoreName, held: &Held, withdrawals: &[Withdrawal]) -> Result<Change> {
    let goes = |version: &&StoreName| {
        let mut removals = withdrawals.iter().filter(|it| it.remove);
        removals.any(|it| it.profile == *name && it.version == **version)
    };
    let staying = held.modules.remembered.versions.keys().find(|it| !goes(it));
    match held.module(name).zip(staying) {
        Some((module, version)) => Err(mistake(
            format!("the profile {name} is to be deleted, but users may need {module}/{version}"),
            "list it in `removed` under [modules], or keep the profile",
        )),
        None => Ok(Change::DeleteProfile {
            profile: name.clone(),
        }),
    }
}
