//! Changing a profile: each change is a new generation, and a switch is one rename.

use std::path::Path;

use serde::Serialize;

use super::{Generation, Member, Profile, Released, merge};
use crate::{Lock, ObjectId, Result, Store, StoreName, disk, now, roots};

/// A profile that nobody else changes meanwhile.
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
            _lock: self.lock(&format!("profile {name}"), || ())?,
            profile: self.profile(name),
        })
    }
}

impl LockedProfile<'_> {
    /// Adds members, each in place of any of the same name.
    pub fn install(&self, new: Vec<Member>, command: &str) -> Result<Generation> {
        let current = self.current_number()?.map(|number| self.generation(number));
        let mut members = current.transpose()?.map_or(Vec::new(), |now| now.members);
        members.retain(|old| new.iter().all(|member| member.name != old.name));
        members.extend(new);
        members.sort_by(|a, b| (&a.name, &a.object).cmp(&(&b.name, &b.object)));
        members.dedup_by(|a, b| a.object == b.object);
        self.commit(members, command)
    }

    pub fn remove(&self, names: &[StoreName], command: &str) -> Result<Generation> {
        let mut members = self.current()?.members;
        if let Some(name) = names.iter().find(|n| members.iter().all(|m| m.name != **n)) {
            return Err(self.lacks(format!("no member {name}")));
        }
        members.retain(|member| !names.contains(&member.name));
        self.commit(members, command)
    }

    fn commit(&self, members: Vec<Member>, command: &str) -> Result<Generation> {
        let outgoing = match self.current() {
            Ok(current) if current.members == members => return Ok(current),
            other => other.ok(),
        };
        // A change that failed at its last step is finished, or each try would add a generation.
        let no_collection = self.store.pause_collection()?;
        if let Some(last) = self.numbers()?.pop()
            && let Ok(last) = self.generation(last)
            && last.replaced.is_none()
            && !last.retired
            && (&last.members, last.parent) == (&members, self.current_number()?)
        {
            return self.switch(last.number);
        }
        drop(no_collection);
        let mut tree = merge::merge(self.store, &members)?;
        tree.like = outgoing.map(|outgoing| outgoing.object);
        self.append(self.store.add_tree(&tree)?, members, command, None)
    }

    /// Makes a new generation, and switches to it.
    pub(super) fn append(
        &self,
        object: ObjectId,
        members: Vec<Member>,
        command: &str,
        release: Option<Released>,
    ) -> Result<Generation> {
        let store = self.store;
        let uid = nix::unistd::geteuid();
        let user = nix::unistd::User::from_uid(uid).ok().flatten();
        let generation = Generation {
            number: self.numbers()?.last().map_or(1, |last| last + 1),
            object,
            members,
            user: user.map_or(uid.to_string(), |user| user.name),
            host: roots::host().to_string(),
            created: now(),
            command: command.to_owned(),
            rstore: env!("CARGO_PKG_VERSION").to_owned(),
            replaced: None,
            parent: self.current_number()?,
            release,
            retired: false,
        };
        store.open_leases()?;
        // Until it is current, a collector could retire it.
        let _no_collection = store.pause_collection()?;
        self.record(&generation)?;
        let target = Path::new("../../store").join(generation.object.to_string());
        disk::link_atomically(&self.link(generation.number), &target)?;
        self.switch(generation.number)
    }

    pub(super) fn record(&self, generation: &Generation) -> Result<()> {
        let layout = &self.store.layout;
        let record = layout.generation_record(&self.name, generation.number);
        self.store.write_json(&record, generation)
    }

    pub fn switch(&self, number: u32) -> Result<Generation> {
        let _no_collection = self.store.pause_collection()?;
        let generation = self.generation(number)?;
        if generation.retired {
            return Err(self.lacks(format!("retired generation {number}")));
        }
        if let Ok(mut outgoing) = self.current() {
            outgoing.replaced = Some(now());
            self.record(&outgoing)?;
        }
        let link = self.store.layout.profile(&self.name);
        self.store.create_parent(&link)?;
        let target = format!("../generations/{}/{number}", self.name);
        disk::link_atomically(&link, Path::new(&target))?;
        Ok(generation)
    }

    pub fn rollback(&self) -> Result<Generation> {
        let current = self.current()?;
        let mut earlier = current.clone();
        loop {
            // Not simply the number below, which may be one that was itself rolled back.
            let number = earlier.parent.filter(|parent| *parent < earlier.number);
            let number = number.unwrap_or(earlier.number.saturating_sub(1));
            if number == 0 {
                return Err(self.lacks(format!("nothing before {}", current.number)));
            }
            earlier = self.generation(number)?;
            if !earlier.retired {
                return self.switch(number);
            }
        }
    }

    pub fn remember_module_settings(&self, settings: &impl Serialize) -> Result<()> {
        let path = self.store.layout.module_settings(&self.name);
        self.store.write_json(&path, settings)
    }
}
