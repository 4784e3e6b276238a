//! Finding damaged objects and making them whole.

use std::collections::{BTreeMap, BTreeSet};

use rstore_core::{Damage, DerivationHash, ObjectId};

use crate::Builder;
use crate::error::Result;

impl Builder<'_> {
    /// Restores objects from sound copies, from caches or from the targets' recipes. Takes those
    /// that are now sound out of `damaged`, and returns them.
    pub fn repair(
        &self,
        targets: &[DerivationHash],
        damaged: &mut BTreeMap<ObjectId, Vec<Damage>>,
    ) -> Result<Vec<ObjectId>> {
        self.store.index().rebuild_index()?;
        let mut left = BTreeSet::new();
        for id in damaged.keys() {
            if !self.store.verifier().repair(id)?
                && self
                    .runner
                    .fetcher
                    .pull(id, &[id.clone()].into())?
                    .is_none()
            {
                left.insert(id);
            }
        }
        // Inputs first, so that nothing is made again from a damaged one.
        let plan = self.planner.plan(targets)?;
        for drv in &plan.order {
            if (plan.steps[drv].output.as_ref()).is_some_and(|id| left.remove(id)) {
                self.remake(*drv)?;
            }
        }
        let mut repaired = Vec::new();
        for id in damaged.keys() {
            if self.store.verifier().verify(id)?.is_empty() {
                repaired.push(id.clone());
            }
        }
        damaged.retain(|id, _| !repaired.contains(id));
        Ok(repaired)
    }

    /// Makes a derivation's output again, in place of a damaged copy.
    fn remake(&self, target: DerivationHash) -> Result<()> {
        let job = self.job_with(target, self.graph[target].build_inputs())?;
        let _alone = self.store.locks().lock(&job.key.to_string(), || ())?;
        let output = self.runner.produce(&job, &|| ())?;
        // If it came out differently, builds must not go on asking for the damaged one.
        if job.derivation.as_build().is_some()
            && self.store.records().built(job.key)?.as_ref() != Some(&output)
        {
            self.store.records().set_build(job.key, &output)?;
        }
        Ok(self.store.roots().end_build(job.key)?)
    }
}
