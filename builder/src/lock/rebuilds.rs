//! What a change of locks will cost.

use std::collections::HashSet;

use rstore_core::{DerivationHash, Store};
use rstore_derivations::Recipes;

use crate::error::Result;
use crate::{Planner, Settings, Task};

/// The packages that a change of locks makes other derivations of.
#[derive(Debug, Default)]
pub struct Rebuilds {
    /// Those that this store has built, or all if it has built none of the folder's.
    pub wanted: Vec<String>,
    /// The work that those take.
    pub tasks: Vec<Task>,
    /// The others, whose cost is of no concern here.
    pub unused: Vec<String>,
}

impl Rebuilds {
    /// Without `before`, which the old locks may no longer give, every package counts.
    pub(super) fn between(
        store: &Store,
        settings: &Settings,
        before: Option<&Recipes>,
        after: &Recipes,
    ) -> Result<Self> {
        let mut built = HashSet::new();
        if let Some(before) = before {
            let can_be_built =
                |(_, drv): &(_, &DerivationHash)| before.graph.admit(&[**drv]).is_ok();
            let (names, targets): (Vec<&String>, Vec<DerivationHash>) =
                before.packages.iter().filter(can_be_built).unzip();
            let plan = Planner::new(store, &before.graph, settings).plan(&targets)?;
            let is_built = |drv| {
                plan.steps[drv]
                    .output
                    .as_ref()
                    .is_some_and(|it| store.contains(it))
            };
            let known = names.into_iter().zip(&targets);
            built.extend(
                known
                    .filter(|(_, drv)| is_built(*drv))
                    .map(|(name, _)| name),
            );
        }
        let mut rebuilds = Self::default();
        for (name, drv) in &after.packages {
            if before.is_some_and(|before| before.packages.get(name) == Some(drv)) {
                continue;
            }
            if built.contains(name) {
                // Better refused now than after the locks have moved.
                after.graph.admit(&[*drv])?;
                rebuilds.wanted.push(name.clone());
            } else if built.is_empty() && after.graph.admit(&[*drv]).is_ok() {
                rebuilds.wanted.push(name.clone());
            } else {
                rebuilds.unused.push(name.clone());
            }
        }
        let targets = Vec::from_iter(rebuilds.wanted.iter().map(|name| after.packages[name]));
        let planner = Planner::new(store, &after.graph, settings);
        rebuilds.tasks = planner.tasks(&planner.plan(&targets)?);
        Ok(rebuilds)
    }
}
