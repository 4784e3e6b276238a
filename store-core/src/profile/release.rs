//! A profile that follows a release: staging it, switching to it, and stepping back.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Released;
use super::prefix::{Prefix, Release};
use super::{Generation, LockedProfile, Profile};
use crate::fs::read::read_json;
use crate::fs::swap::until_swapped;
use crate::{Error, ObjectId, Result, StoreName};

#[derive(Serialize, Deserialize)]
struct Staged {
    name: StoreName,
    sequence: u64,
    created: u64,
    prefix: Prefix,
}

impl Generation {
    pub fn is_release(&self, name: &StoreName, sequence: u64) -> bool {
        let release = self.release.as_ref();
        release.is_some_and(|release| release.name == *name && release.sequence == sequence)
    }
}

impl Profile<'_> {
    /// The last generation that came from a release of this name, or of any.
    pub fn last_released(&self, name: Option<&StoreName>) -> Result<Option<Generation>> {
        let is_from_it = |release: &Released| name.is_none_or(|name| *name == release.name);
        let mut generations = self.generations()?.into_iter();
        Ok(generations.rfind(|generation| generation.release.as_ref().is_some_and(is_from_it)))
    }

    /// Fails for a record that is older than one which this profile has followed.
    pub fn admit(&self, release: &Release) -> Result<()> {
        self.admit_sequence(&release.name, release.sequence)
    }

    fn admit_sequence(&self, name: &StoreName, sequence: u64) -> Result<()> {
        match self
            .last_released(Some(name))?
            .and_then(|last| last.release)
        {
            Some(last) if last.sequence > sequence => Err(Error::Replayed {
                release: name.clone(),
                offered: sequence,
                seen: last.sequence,
            }),
            _ => Ok(()),
        }
    }

    fn staged(&self) -> Result<Option<Staged>> {
        read_json(&self.store.layout.staged(&self.name))
    }

    /// What the last release to be staged needs. The next one takes its place.
    pub(crate) fn staged_objects(&self) -> Result<Option<BTreeSet<ObjectId>>> {
        Ok(self.staged()?.map(|staged| staged.prefix.objects()))
    }

    /// The generation that undoing the current one's release would lead to.
    pub fn before_release(&self) -> Result<Generation> {
        let previous = self.current()?.release.and_then(|release| release.previous);
        let previous = previous.map(|number| self.generation(number)).transpose()?;
        previous
            .filter(|previous| !previous.retired)
            .ok_or_else(|| Error::NotThere {
                problem: format!("the profile {} has nothing left to step back to", self.name),
                hint: "release the older generation again, and roll that out".to_owned(),
            })
    }
}

impl LockedProfile<'_> {
    /// Notes that a release, whose objects are in the store, is fit to be switched to.
    pub fn stage(&self, release: &Release, prefix: &Prefix) -> Result<()> {
        let _no_collection = self.store.roots().pause_collection()?;
        let staged = Staged {
            name: release.name.clone(),
            sequence: release.sequence,
            created: release.created,
            prefix: prefix.clone(),
        };
        self.store
            .write_json(&self.store.layout.staged(&self.name), &staged)
    }

    /// Switches to the staged release, after telling `leaving` of the generation that goes.
    pub fn switch_to_staged(
        &self,
        name: &StoreName,
        sequence: u64,
        command: &str,
        leaving: impl Fn(&Generation) -> Result<()>,
    ) -> Result<Generation> {
        let staged = self
            .staged()?
            .filter(|staged| staged.name == *name && staged.sequence == sequence);
        let Staged {
            prefix, created, ..
        } = staged.ok_or_else(|| Error::NotThere {
            problem: format!("release {sequence} of {name} is not staged"),
            hint: "roll it out again".to_owned(),
        })?;
        until_swapped(|| {
            self.admit_sequence(name, sequence)?;
            let current = self.current_if_any()?;
            if let Some(current) = &current {
                if current.is_release(name, sequence) && current.object == prefix.object {
                    return Ok(current.clone());
                }
                leaving(current)?;
            }
            let objects = prefix.objects();
            objects
                .iter()
                .try_for_each(|id| self.store.roots().hold_usable(id))?;
            let release = Released {
                name: name.clone(),
                sequence,
                created,
                // Stepping back from the same bytes under another name would change nothing.
                previous: current.as_ref().and_then(|current| match &current.release {
                    Some(release) if current.object == prefix.object => release.previous,
                    _ => Some(current.number),
                }),
                undone: false,
            };
            let Prefix { object, members } = prefix.clone();
            self.append(current, object, members, None, command, Some(release))
        })
    }

    /// Steps back from this release, if the profile is at it.
    pub fn undo_release(
        &self,
        name: &StoreName,
        sequence: u64,
        leaving: impl Fn(&Generation) -> Result<()>,
    ) -> Result<Generation> {
        until_swapped(|| {
            let mut current = self.current()?;
            if !current.is_release(name, sequence) {
                return Ok(current);
            }
            // Asked twice, so that no collection waits for `leaving`, which may wait for Slurm.
            self.before_release()?;
            leaving(&current)?;
            let _no_collection = self.store.roots().pause_collection()?;
            let previous = self.before_release()?;
            if let Some(release) = &mut current.release {
                release.undone = true;
            }
            self.step_back(current, previous)
        })
    }
}
