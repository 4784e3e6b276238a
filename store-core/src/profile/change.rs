//! Changing a profile: each change is a new generation, and a switch is one compare and swap.

use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::{Generation, GivenOptions, Member, Profile, Released};
use crate::fs::swap::{swap, until_swapped};
use crate::{IoContext, Lock, ObjectId, Result, Store, StoreName, roots};

/// How many steps back a generation remembers.
const WAY_BACK: usize = 100;

/// A profile to change. The lock only spares repeated work, since it may cover one host or none.
pub struct LockedProfile<'a> {
    profile: Profile<'a>,
    _lock: Lock,
}

impl<'a> std::ops::Deref for LockedProfile<'a> {
    type Target = Profile<'a>;

    fn deref(&self) -> &Profile<'a> {
        &self.profile
    }
}

impl Store {
    pub fn lock_profile(&self, name: StoreName) -> Result<LockedProfile<'_>> {
        Ok(LockedProfile {
            _lock: self.locks().lock(&format!("profile {name}"), || ())?,
            profile: self.profile(name),
        })
    }
}

impl LockedProfile<'_> {
    /// Adds members, each in place of any of the same name.
    pub fn install(
        &self,
        new: Vec<Member>,
        options: &GivenOptions,
        command: &str,
    ) -> Result<Generation> {
        until_swapped(|| {
            let current = self.current_if_any()?;
            let mut members: Vec<Member> =
                current.iter().flat_map(|it| it.members.clone()).collect();
            members.retain(|old| new.iter().all(|member| member.name != old.name));
            members.extend(new.clone());
            members.sort_by(|a, b| (&a.name, &a.object).cmp(&(&b.name, &b.object)));
            members.dedup_by(|a, b| a.object == b.object);
            self.commit(current, members, Some(options.clone()), command)
        })
    }

    pub fn remove(&self, names: &[StoreName], command: &str) -> Result<Generation> {
        until_swapped(|| {
            let current = self.current()?;
            let mut members = current.members.clone();
            if let Some(name) = names.iter().find(|n| members.iter().all(|m| m.name != **n)) {
                return Err(self.lacks(format!("no member {name}")));
            }
            members.retain(|member| !names.contains(&member.name));
            let options = current.options.clone();
            self.commit(Some(current), members, options, command)
        })
    }

    fn commit(
        &self,
        outgoing: Option<Generation>,
        members: Vec<Member>,
        options: Option<GivenOptions>,
        command: &str,
    ) -> Result<Generation> {
        let outgoing = match outgoing {
            Some(mut current) if current.members == members => {
                if current.options != options {
                    current.options = options;
                    self.record(&current)?;
                }
                return Ok(current);
            }
            other => other,
        };
        // A change that failed at its last step is finished, or each try would add a generation.
        let no_collection = self.store.roots().pause_collection()?;
        if let Some(last) = self.numbers()?.pop()
            && let Ok(last) = self.generation(last)
            && last.replaced.is_none()
            && !last.retired
            && last.options == options
            && (&last.members, last.parent) == (&members, outgoing.as_ref().map(|it| it.number))
        {
            return self.step_forward(outgoing, last);
        }
        drop(no_collection);
        let like = outgoing.as_ref().map(|outgoing| outgoing.object.clone());
        let prefix = self.store.publisher().add_prefix(members, like)?;
        self.append(
            outgoing,
            prefix.object,
            prefix.members,
            options,
            command,
            None,
        )
    }

    /// Makes a new generation, and switches to it if the profile is still at `outgoing`.
    pub(super) fn append(
        &self,
        outgoing: Option<Generation>,
        object: ObjectId,
        members: Vec<Member>,
        options: Option<GivenOptions>,
        command: &str,
        release: Option<Released>,
    ) -> Result<Generation> {
        let store = self.store;
        store.open_leases()?;
        // Until it is current, a collector could retire it.
        let _no_collection = store.roots().pause_collection()?;
        let generation = Generation {
            created: store.now()?,
            parent: outgoing.as_ref().map(|outgoing| outgoing.number),
            way_back: Some(self.way_from(outgoing.as_ref())?),
            number: self.take_number(&object)?,
            object,
            members,
            user: crate::user_name(),
            host: roots::host().to_string(),
            command: command.to_owned(),
            rstore: env!("CARGO_PKG_VERSION").to_owned(),
            options,
            replaced: None,
            release,
            retired: false,
        };
        self.record(&generation)?;
        self.point(outgoing, generation.number)?;
        Ok(generation)
    }

    /// Makes the link of the next generation. Only one of all hosts can make each.
    fn take_number(&self, object: &ObjectId) -> Result<u32> {
        let target = Path::new("../../store").join(object.to_string());
        let mut number = self.numbers()?.last().map_or(1, |last| last + 1);
        self.store.create_parent(&self.link(number))?;
        loop {
            match symlink(&target, self.link(number)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                made => return made.map(|()| number).doing("write", self.link(number)),
            }
        }
    }

    pub(super) fn record(&self, generation: &Generation) -> Result<()> {
        let layout = &self.store.layout;
        let record = layout.generation_record(&self.name, generation.number);
        self.store.write_json(&record, generation)
    }

    pub fn switch(&self, number: u32) -> Result<Generation> {
        let _no_collection = self.store.roots().pause_collection()?;
        until_swapped(|| {
            let generation = self.generation(number)?;
            if generation.retired {
                return Err(self.lacks(format!("retired generation {number}")));
            }
            match self.current_number()? {
                Some(current) if current == number => Ok(generation),
                Some(current) => match self.generation(current) {
                    Ok(outgoing) => self.step_forward(Some(outgoing), generation),
                    // A switch is the way out of a generation whose record is damaged.
                    Err(_) => self.swap_link(Some(current), number).map(|()| generation),
                },
                None => self.step_forward(None, generation),
            }
        })
    }

    /// Undoes the last install or switch that has not been undone.
    pub fn rollback(&self) -> Result<Generation> {
        let _no_collection = self.store.roots().pause_collection()?;
        until_swapped(|| {
            let current = self.current()?;
            let Some(earlier) = self.way_back(&current)?.first().copied() else {
                return Err(self.lacks(format!("nothing before {}", current.number)));
            };
            self.step_back(current, self.generation(earlier)?)
        })
    }

    /// The way back of a generation that takes the place of `outgoing`.
    fn way_from(&self, outgoing: Option<&Generation>) -> Result<Vec<u32>> {
        let Some(outgoing) = outgoing else {
            return Ok(Vec::new());
        };
        let steps = [outgoing.number]
            .into_iter()
            .chain(self.way_back(outgoing)?);
        Ok(steps.take(WAY_BACK).collect())
    }

    fn step_forward(&self, outgoing: Option<Generation>, to: Generation) -> Result<Generation> {
        let way_back = self.way_from(outgoing.as_ref())?;
        self.step(outgoing, to, way_back)
    }

    pub(super) fn step_back(&self, outgoing: Generation, to: Generation) -> Result<Generation> {
        let steps = self.way_back(&outgoing)?.into_iter();
        let way_back = steps.skip_while(|number| *number != to.number).collect();
        self.step(Some(outgoing), to, way_back)
    }

    fn step(
        &self,
        outgoing: Option<Generation>,
        mut to: Generation,
        mut way_back: Vec<u32>,
    ) -> Result<Generation> {
        way_back.retain(|number| *number != to.number);
        if to.way_back.as_ref() != Some(&way_back) {
            to.way_back = Some(way_back);
            self.record(&to)?;
        }
        self.point(outgoing, to.number).map(|()| to)
    }

    fn point(&self, mut outgoing: Option<Generation>, number: u32) -> Result<()> {
        if let Some(outgoing) = &mut outgoing {
            outgoing.replaced = Some(self.store.now()?);
            self.record(outgoing)?;
        }
        self.swap_link(outgoing.map(|outgoing| outgoing.number), number)
    }

    fn swap_link(&self, from: Option<u32>, to: u32) -> Result<()> {
        let link = self.store.layout.profile(&self.name);
        self.store.create_parent(&link)?;
        let target = format!("../generations/{}/{to}", self.name);
        let is_still_there = || Ok(self.current_number()? == from);
        swap(&link, |new| symlink(target, new), is_still_there)
    }
}
