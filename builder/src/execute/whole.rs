//! Noticing objects that have lost files. A scratch disk's purge takes the store's for old.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, MutexGuard};

use rayon::prelude::*;
use rstore_core::{Damage, DamageKind, ObjectId};

use crate::Builder;
use crate::error::{Error, Result};

/// The objects that this process has compared with their manifests.
#[derive(Default)]
pub(crate) struct Compared(Mutex<HashSet<ObjectId>>);

impl Compared {
    fn objects(&self) -> MutexGuard<'_, HashSet<ObjectId>> {
        self.0.lock().expect("no holder panics")
    }
}

fn refuse(object: &ObjectId, found: impl IntoIterator<Item = Damage>) -> Result<()> {
    found.into_iter().next().map_or(Ok(()), |damage| {
        Err(Error::Damaged {
            object: object.clone(),
            damage,
        })
    })
}

impl Builder<'_> {
    /// Compares what a script is to see with the manifests, once for each object.
    pub(crate) fn require_whole_inputs(&self, visible: &BTreeSet<ObjectId>) -> Result<()> {
        for id in visible {
            if !self.compared.objects().contains(id) {
                refuse(id, self.store.compare(id)?)?;
                self.compared.objects().insert(id.clone());
            }
        }
        Ok(())
    }

    /// After a script, which may have run for hours.
    pub(crate) fn require_inputs_still_whole(&self, visible: &BTreeSet<ObjectId>) -> Result<()> {
        let mut touched = visible.iter().filter(|id| !self.store.seems_untouched(id));
        touched.try_for_each(|id| refuse(id, self.store.compare(id)?))
    }

    /// An extra file does no harm here, since nothing is recorded from it.
    pub(crate) fn require_whole_outputs<'a>(
        &self,
        tops: impl IntoIterator<Item = &'a ObjectId>,
    ) -> Result<()> {
        let closure = Vec::from_iter(self.store.closure(tops)?);
        // Starting the pool takes longer than looking at a few.
        let touched: Vec<&ObjectId> = match closure.len() < 8 {
            true => closure
                .iter()
                .filter(|id| !self.store.seems_untouched(id))
                .collect(),
            false => closure
                .par_iter()
                .filter(|id| !self.store.seems_untouched(id))
                .collect(),
        };
        touched.into_iter().try_for_each(|id| {
            let found = self.store.compare(id)?.into_iter();
            refuse(id, found.filter(|it| it.kind != DamageKind::Extra))
        })
    }
}
