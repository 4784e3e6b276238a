//! A node bringing itself to the latest release of a name.

use rstore_core::{Generation, StoreName};

use super::node::{Follower, Step};
use super::release::Offered;
use crate::error::{Error, Result};
use crate::trial::Tests;
use crate::{host, slurm};

pub struct Sync {
    pub offered: Offered,
    /// By default, the one that the release was made of.
    pub profile: Option<StoreName>,
    /// The node's. By default Slurm is asked, if the release maps any.
    pub partitions: Vec<String>,
    /// What must pass before the switch.
    pub tests: Option<Tests>,
}

pub struct Synced {
    pub generation: Generation,
    pub switched: bool,
}

impl Sync {
    pub fn run(&self, node: &Follower<'_>) -> Result<Synced> {
        let release = &self.offered.release;
        let (name, sequence) = (&release.name, release.sequence);
        let find_prefix = || -> Result<_> {
            Ok(
                match self.partitions.is_empty() && !release.partitions.is_empty() {
                    true => release.prefix_for(&own_partitions()?)?,
                    false => release.prefix_for(&self.partitions)?,
                },
            )
        };
        // Before every job of every node, only a new release is worth a word with the controller.
        let is_hurried = slurm::in_prolog() && self.partitions.is_empty();
        let known = (!is_hurried).then(find_prefix).transpose()?;
        let step = Step {
            profile: self.profile.clone().unwrap_or(release.profile.clone()),
            release: name.clone(),
            sequence,
        };
        let profile = node.store.profile(step.profile.clone());
        let is_it = |it: &Generation| {
            it.is_release(name, sequence) && known.is_none_or(|prefix| it.object == prefix.object)
        };
        let last = profile.last_released(Some(name))?.filter(is_it);
        let was_undone = last.and_then(|it| it.release).is_some_and(|it| it.undone);
        if let Ok(generation) = profile.current() {
            let at = generation.release.as_ref();
            let is_ahead = at.is_some_and(|it| it.name != *name && it.created > release.created);
            if is_ahead {
                node.note(format!(
                    "this node stays on a release that is newer than {name} {sequence}"
                ));
            } else if was_undone && !is_it(&generation) {
                node.note(format!("{name} {sequence} was undone here; a rollout or a newer release moves this node on"));
            }
            if is_ahead || was_undone || is_it(&generation) {
                return Ok(Synced {
                    generation,
                    switched: false,
                });
            }
        }
        let prefix = known.map_or_else(find_prefix, Ok)?;
        node.stage(&step.profile, &self.offered, prefix, self.tests.as_ref())?;
        let generation = node.switch(&step)?;
        node.note(format!("{} is at {name} {sequence}", step.profile));
        Ok(Synced {
            generation,
            switched: true,
        })
    }
}

fn own_partitions() -> Result<Vec<String>> {
    let short = |_| host::name().split('.').take(1).collect();
    let node = std::env::var("SLURMD_NODENAME").unwrap_or_else(short);
    let found = slurm::nodes(Some(&node)).map_err(|error| {
        Error::failed(
            format!("cannot learn the partitions of {node}: {error}"),
            "pass --partition NAME",
        )
    })?;
    Ok(found.into_iter().flat_map(|node| node.partitions).collect())
}
