//! Repairing a store, or some targets and all that they are built from.

use super::Request;
use crate::error::Result;
use crate::inspect::Verified;
use crate::{Event, TargetKind};

impl Request<'_> {
    pub fn repair(&self) -> Result<Verified> {
        let (verifier, builder) = (self.store.verifier(), self.builder());
        for record in verifier.verify_records(true)? {
            let note = format!("forgot the damaged record {}", record.path.display());
            (self.listener)(Event::Note(&note));
        }
        let packages = self.targets.derivations();
        let mut tops = builder.planner.objects_below(&packages)?;
        tops.extend(self.targets.list.iter().filter_map(|it| match &it.kind {
            TargetKind::Object(id) => Some(id.clone()),
            TargetKind::Package { .. } => None,
        }));
        let (count, mut damaged) = match self.targets.list.is_empty() {
            true => verifier.verify_all()?,
            false => verifier.verify_closure(tops)?,
        };
        let repaired = builder.repair(&packages, &mut damaged)?;
        Ok(Verified {
            count,
            damaged,
            repaired,
            ..Verified::default()
        })
    }
}
