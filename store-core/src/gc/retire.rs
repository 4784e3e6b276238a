//! Choosing the generations to retire.

use std::collections::HashSet;

use super::survey::{SurveyedProfile, generation_name};
use super::{Policy, Root, RootKind, Survey};
use crate::{Generation, ObjectId, Result, StoreName};

struct Candidate {
    /// Whether it is the one that a step back would lead to. Those go last.
    is_next: bool,
    idle_since: u64,
    profile: StoreName,
    number: u32,
}

impl Survey<'_> {
    /// Takes the generations that `policy` gives up off the roots, and returns them. One goes
    /// only if every limit that is given allows it.
    pub(super) fn retire(&mut self, policy: &Policy<'_>) -> Result<Vec<(StoreName, u32)>> {
        if policy.keep.is_none() && policy.older_than.is_none() && policy.max_size.is_none() {
            return Ok(Vec::new());
        }
        let mut queue = Vec::new();
        for profile in &self.profiles {
            queue.extend(self.candidates(profile, policy)?);
        }
        queue.sort_by_key(|it| (it.is_next, it.idle_since, it.number));
        let is_outside = |going: &[Candidate]| {
            let names = going
                .iter()
                .map(|it| generation_name(&it.profile, it.number));
            let names: HashSet<String> = names.collect();
            move |root: &Root| root.kind != RootKind::Generation || !names.contains(&root.name)
        };
        if let Some(limit) = policy.max_size {
            let (mut too_few, mut enough) = (0, queue.len());
            while too_few < enough {
                let middle = too_few.midpoint(enough);
                match self.size_kept_by(is_outside(&queue[..middle]))? <= limit {
                    true => enough = middle,
                    false => too_few = middle + 1,
                }
            }
            queue.truncate(enough);
        }
        self.roots.retain(is_outside(&queue));
        let mut retired: Vec<_> = queue
            .into_iter()
            .map(|it| (it.profile, it.number))
            .collect();
        retired.sort();
        Ok(retired)
    }

    fn candidates(&self, profile: &SurveyedProfile, policy: &Policy<'_>) -> Result<Vec<Candidate>> {
        let current = profile.current.as_ref();
        // The most wanted first: the current one, where undoing and rolling back lead, the newest.
        let (mut order, mut next): (Vec<u32>, Vec<u32>) = Default::default();
        if let Some(current) = current {
            let way_back = self.store.profile(profile.name.clone()).way_back(current)?;
            next.extend(current.release.as_ref().and_then(|it| it.previous));
            next.extend(way_back.first());
            order = [&[current.number][..], &next, &way_back].concat();
        }
        let mut ranked: Vec<&Generation> = profile.generations.iter().rev().collect();
        let place = |number: u32| order.iter().position(|it| *it == number);
        ranked.sort_by_cached_key(|it| place(it.number).unwrap_or(usize::MAX));

        let users = [RootKind::Module, RootKind::Lease, RootKind::Process];
        let users = self.roots.iter().filter(|root| users.contains(&root.kind));
        let used: HashSet<&ObjectId> = users.flat_map(|root| &root.objects).collect();
        let kept_anyway: HashSet<&ObjectId> = current.into_iter().flat_map(parts).collect();
        let least_age = policy.older_than.unwrap_or_default().max(policy.grace);
        // A size says nothing of which generations are still wanted.
        let spares_next = policy.max_size.is_some() && policy.keep.is_none();
        let ranked = ranked.into_iter().skip(policy.keep.unwrap_or(0));
        let candidates = ranked.filter_map(|generation| {
            let is_next = next.contains(&generation.number);
            let idle_since = generation.replaced.unwrap_or(generation.created);
            let stays = current.is_some_and(|current| current.number == generation.number)
                || (is_next && spares_next)
                || self.now.saturating_sub(idle_since) < least_age.as_secs()
                || parts(generation).any(|id| used.contains(id) && !kept_anyway.contains(id));
            (!stays).then(|| Candidate {
                is_next,
                idle_since,
                profile: profile.name.clone(),
                number: generation.number,
            })
        });
        Ok(candidates.collect())
    }
}

/// What a module, a lease or a program may hold of a generation.
fn parts(generation: &Generation) -> impl Iterator<Item = &ObjectId> {
    let members = generation.members.iter().map(|member| &member.object);
    members.chain([&generation.object])
}
