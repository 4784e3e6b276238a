//! A profile as a whole: giving it just these members, and deleting it.

use super::prefix::Prefix;
use super::{Generation, GivenOptions, LockedProfile, Member, merge};
use crate::Publisher;
use crate::fs::swap::until_swapped;
use crate::{Error, ObjectId, Result, disk, environment};

impl Publisher<'_> {
    /// Merges members as a generation would, so that it can be tried before any profile has it.
    /// `like` is an earlier one, whose links it may share.
    pub fn add_prefix(&self, mut members: Vec<Member>, like: Option<ObjectId>) -> Result<Prefix> {
        members.sort_by(|a, b| (&a.name, &a.object).cmp(&(&b.name, &b.object)));
        members.dedup_by(|a, b| a.object == b.object);
        let mut tree = merge::merge(self.store, &members)?;
        environment::add(
            self.store,
            members.iter().map(|it| (&it.object, &it.meta)),
            &mut tree,
        )?;
        tree.like = like;
        let object = self.add_tree(&tree)?;
        Ok(Prefix { object, members })
    }
}

impl LockedProfile<'_> {
    /// Makes this the next generation, whatever the current one holds.
    pub fn replace(
        &self,
        prefix: &Prefix,
        options: &GivenOptions,
        command: &str,
    ) -> Result<Generation> {
        until_swapped(|| {
            let (Prefix { object, members }, options) = (prefix.clone(), Some(options.clone()));
            self.append(
                self.current_if_any()?,
                object,
                members,
                options,
                command,
                None,
            )
        })
    }

    /// Gives all its generations up to the next collection, and forgets its history.
    pub(crate) fn delete(self) -> Result<()> {
        let layout = &self.store.layout;
        if !layout.generations(&self.name).is_dir() {
            return Err(Error::NotThere {
                problem: format!("there is no profile {}", self.name),
                hint: "`rstore inventory` lists them".to_owned(),
            });
        }
        // A collector must see the whole profile or none. In this order, a stop leaves one
        // that can be read, and deleted again.
        let _no_collection = self.store.roots().pause_collection()?;
        disk::remove_tree(&layout.module_settings(&self.name))?;
        disk::remove_tree(&layout.profile(&self.name))?;
        disk::remove_tree(&layout.generations(&self.name))
    }
}
