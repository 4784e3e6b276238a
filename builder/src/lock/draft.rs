//! New locks that are not yet written, so that their cost can be told first.

use std::path::PathBuf;

use rstore_core::Store;
use rstore_derivations::{Options, Origin, Project, Recipes};

use super::{Addition, Locker, Rebuilds};
use crate::error::Result;
use crate::event::Listener;
use crate::{Event, Settings};

pub struct Draft<'a> {
    /// As the new locks make them.
    pub recipes: Recipes,
    /// Whether a lock that was there may have changed.
    pub moves: bool,
    before: Option<Recipes>,
    project: Project,
    dry_run: bool,
    listener: Listener<'a>,
}

impl<'a> Locker<'a> {
    pub fn draft(self, origin: &Origin, options: &Options, dry_run: bool) -> Result<Draft<'a>> {
        let (mut project, change, listener) = (Project::open(origin)?, self.change, self.listener);
        let replaces = |added: &Addition| project.collection_names().contains(&added.name.as_str());
        let moves =
            change.update || change.remove.is_some() || change.add.as_ref().is_some_and(replaces);
        let before = moves.then(|| project.evaluate(options).ok()).flatten();
        let locked = self.lock(&mut project, options);
        if locked.is_err() && !moves && !dry_run {
            // What was found so far changes no derivation, and need not be found again.
            for path in save(&project, listener)? {
                listener(Event::Note(&format!("wrote {}", path.display())));
            }
        }
        Ok(Draft {
            recipes: locked?,
            moves,
            before,
            project,
            dry_run,
            listener,
        })
    }
}

impl Draft<'_> {
    pub fn rebuilds(&self, store: &Store, settings: &Settings) -> Result<Rebuilds> {
        Rebuilds::between(store, settings, self.before.as_ref(), &self.recipes)
    }

    /// Writes the files that change, unless this is a dry run, and returns them.
    pub fn finish(self) -> Result<Vec<PathBuf>> {
        match self.dry_run {
            true => Ok(self.project.unsaved()?),
            false => save(&self.project, self.listener),
        }
    }
}

fn save(project: &Project, listener: Listener<'_>) -> Result<Vec<PathBuf>> {
    let saved = project.save()?;
    for copy in saved.set_aside {
        let note = format!("a copy that had been changed is kept as {}", copy.display());
        listener(Event::Note(&note));
    }
    Ok(saved.written)
}
