//! How much room roots keep, with each shared file counted once.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::survey::generation_name;
use super::{Root, RootKind, Survey};
use crate::{ObjectId, Result, StoreName};

#[derive(Debug, Serialize)]
pub struct ProfileSize {
    pub name: StoreName,
    #[serde(flatten)]
    pub share: Share,
    pub generations: Vec<GenerationSize>,
}

#[derive(Debug, Serialize)]
pub struct GenerationSize {
    pub number: u32,
    #[serde(flatten)]
    pub share: Share,
}

/// In bytes.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Share {
    pub size: u64,
    /// What no other root keeps.
    pub alone: u64,
}

impl Survey<'_> {
    /// Bytes in all the objects.
    pub fn total_size(&self) -> u64 {
        self.size_of(&self.objects, |_, _| ())
    }

    /// Bytes in what the roots that pass `test` keep alive.
    pub fn size_kept_by(&self, test: impl Fn(&Root) -> bool) -> Result<u64> {
        let live = self.reach(self.roots.iter().filter(|root| test(root)))?;
        Ok(self.size_of(&live, |_, _| ()))
    }

    /// What each profile and each of its generations keeps. A module counts with its generation.
    pub fn profile_sizes(&self) -> Result<Vec<ProfileSize>> {
        let generations = self.profiles.iter().flat_map(|profile| {
            let named = profile.generations.iter();
            named.map(|generation| (&profile.name, generation))
        });
        let (mut by_name, mut by_object) = (HashMap::new(), HashMap::new());
        for (at, (profile, generation)) in generations.enumerate() {
            by_name.insert(generation_name(profile, generation.number), at);
            by_object.insert((profile.as_str(), &generation.object), at);
        }
        let profile_of = |root: &'_ Root| {
            let is_part = matches!(root.kind, RootKind::Generation | RootKind::Module);
            let name = root.name.split_once('/').filter(|_| is_part)?.0;
            self.profiles.iter().position(|it| it.name.as_str() == name)
        };
        let of_profiles = self.shares(self.profiles.len(), profile_of)?;
        let of_generations = self.shares(by_name.len(), |root| {
            let profile = self.profiles[profile_of(root)?].name.as_str();
            match root.kind {
                RootKind::Generation => by_name.get(&root.name).copied(),
                _ => by_object.get(&(profile, root.objects.first()?)).copied(),
            }
        })?;
        let mut of_generations = of_generations.into_iter();
        let sizes = self
            .profiles
            .iter()
            .zip(of_profiles)
            .map(|(profile, share)| {
                let numbers = profile.generations.iter().map(|it| it.number);
                let shares = numbers.zip(&mut of_generations);
                ProfileSize {
                    name: profile.name.clone(),
                    share,
                    generations: shares
                        .map(|(number, share)| GenerationSize { number, share })
                        .collect(),
                }
            });
        Ok(sizes.collect())
    }

    /// The shares of `count` groups of roots, in one pass over each.
    fn shares(
        &self,
        count: usize,
        group_of: impl Fn(&Root) -> Option<usize>,
    ) -> Result<Vec<Share>> {
        // The last is for the roots of no group, and for files that several groups keep.
        let mut groups: Vec<Vec<&Root>> = vec![Vec::new(); count + 1];
        for root in &self.roots {
            groups[group_of(root).unwrap_or(count)].push(root);
        }
        let mut shares = vec![Share::default(); count + 1];
        let mut keepers: Vec<Option<(usize, u64)>> = Vec::new();
        for (group, roots) in groups.into_iter().enumerate() {
            shares[group].size = self.size_of(&self.reach(roots)?, |file, size| {
                keepers.resize(keepers.len().max(file + 1), None);
                keepers[file] = Some((keepers[file].map_or(group, |_| count), size));
            });
        }
        for (group, size) in keepers.into_iter().flatten() {
            shares[group].alone += size;
        }
        shares.truncate(count);
        Ok(shares)
    }

    fn size_of(&self, ids: &BTreeSet<ObjectId>, mut each: impl FnMut(usize, u64)) -> u64 {
        let present = ids
            .iter()
            .filter(|id| self.objects.contains(id) && !self.borrowed.contains(id));
        let mut total = 0;
        self.files
            .borrow_mut()
            .visit(self.store, present, |file, size| {
                total += size;
                each(file, size);
            });
        total
    }
}
