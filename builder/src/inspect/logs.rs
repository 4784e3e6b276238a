//! Finding the logs of a target's build and checks.

use std::path::PathBuf;

use rstore_core::{Store, StoreName, disk};

use crate::error::{Error, Result};
use crate::{Planner, Settings, TargetKind, Targets};

pub struct Logs {
    pub files: Vec<PathBuf>,
    /// The package, if it has changed since. Its user may have begun to mend the recipe.
    pub outdated: Option<StoreName>,
}

impl Logs {
    /// Of the first target.
    pub fn of(store: &Store, targets: &Targets) -> Result<Self> {
        let (target, settings) = (&targets.list[0], Settings::default());
        let (files, outdated) = match &target.kind {
            TargetKind::Object(id) => (store.records().logs_of(id)?, None),
            TargetKind::Package { drv, .. } => {
                match Planner::new(store, &targets.graph, &settings).logs(*drv) {
                    Ok(logs) if !logs.is_empty() => (logs, None),
                    _ => {
                        let name = &targets.graph[*drv].name;
                        (Vec::from_iter(latest(store, name)?), Some(name.clone()))
                    }
                }
            }
        };
        if files.is_empty() {
            return Err(Error::failed(
                format!("there is no log of {}", target.typed),
                "only what has been built in this store has one",
            ));
        }
        Ok(Self { files, outdated })
    }
}

fn latest(store: &Store, name: &StoreName) -> Result<Option<PathBuf>> {
    let folder = store.layout().logs_of(name);
    let logs = disk::names_in(&folder)?
        .into_iter()
        .map(|file| folder.join(file));
    Ok(logs.max_by_key(|log| log.metadata().and_then(|file| file.modified()).ok()))
}
