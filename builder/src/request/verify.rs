//! Verifying a store or some targets in it, and repairing what is found.

use std::collections::BTreeMap;

use rstore_core::{Damage, ObjectId};

use super::Request;
use crate::TargetKind;
use crate::error::Result;

pub struct Verified {
    pub count: usize,
    /// Those that are still damaged.
    pub damaged: BTreeMap<ObjectId, Vec<Damage>>,
    pub repaired: Vec<ObjectId>,
}

impl Request<'_> {
    /// Rehashes the targets' closures, or with no target the whole store. A repair covers what
    /// they are built from too.
    pub fn verify(&self, repair: bool) -> Result<Verified> {
        let (verifier, builder) = (self.store.verifier(), self.builder());
        let packages = self.targets.derivations();
        let (count, mut damaged) = if self.targets.list.is_empty() {
            verifier.verify_all()?
        } else if repair {
            let mut tops = builder.planner.objects_below(&packages)?;
            tops.extend(self.targets.list.iter().filter_map(|it| match &it.kind {
                TargetKind::Object(id) => Some(id.clone()),
                TargetKind::Package { .. } => None,
            }));
            verifier.verify_closure(tops)?
        } else {
            verifier.verify_closure(self.targets.objects(self.store)?.into_iter().collect())?
        };
        let repaired = match repair {
            true => builder.repair(&packages, &mut damaged)?,
            false => Vec::new(),
        };
        Ok(Verified {
            count,
            damaged,
            repaired,
        })
    }
}
