//! Noticing objects that have lost files. A scratch disk's purge takes the store's for old.

use std::collections::BTreeSet;

use rayon::prelude::*;
use rstore_core::{Damage, DamageKind, ObjectId};

use crate::error::{Error, Result};
use crate::execute::runner::Runner;

fn refuse(object: &ObjectId, found: impl IntoIterator<Item = Damage>) -> Result<()> {
    found.into_iter().next().map_or(Ok(()), |damage| {
        Err(Error::Damaged {
            object: object.clone(),
            damage,
        })
    })
}

impl Runner<'_> {
    /// Compares what a script is to see with the manifests, once for each object.
    pub(crate) fn require_whole_inputs(&self, visible: &BTreeSet<ObjectId>) -> Result<()> {
        for id in visible {
            if !self.compared().contains(id) {
                refuse(id, self.store.verifier().compare(id)?)?;
                self.compared().insert(id.clone());
            }
        }
        Ok(())
    }

    /// After a script, which may have run for hours.
    pub(crate) fn require_inputs_still_whole(&self, visible: &BTreeSet<ObjectId>) -> Result<()> {
        let mut touched = visible
            .iter()
            .filter(|id| !self.store.verifier().seems_untouched(id));
        touched.try_for_each(|id| refuse(id, self.store.verifier().compare(id)?))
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
                .filter(|id| !self.store.verifier().seems_untouched(id))
                .collect(),
            false => closure
                .par_iter()
                .filter(|id| !self.store.verifier().seems_untouched(id))
                .collect(),
        };
        touched.into_iter().try_for_each(|id| {
            let found = self.store.verifier().compare(id)?.into_iter();
            refuse(id, found.filter(|it| it.kind != DamageKind::Extra))
        })
    }
}
