//! Rehashing a store, or some targets in it.

use std::collections::BTreeMap;

use rstore_core::{Damage, ObjectId, Store};

use crate::Targets;
use crate::error::Result;

#[derive(Default)]
pub struct Verified {
    pub count: usize,
    /// The objects and records that are still damaged.
    pub damaged: BTreeMap<ObjectId, Vec<Damage>>,
    pub records: Vec<Damage>,
    pub repaired: Vec<ObjectId>,
}

/// The targets' closures, or with no target the whole store.
pub fn verify(store: &Store, targets: &Targets) -> Result<Verified> {
    let verifier = store.verifier();
    let records = verifier.verify_records(false)?;
    let (count, damaged) = match targets.list.is_empty() {
        true => verifier.verify_all()?,
        false => verifier.verify_closure(targets.objects(store)?.into_iter().collect())?,
    };
    Ok(Verified {
        count,
        damaged,
        records,
        ..Verified::default()
    })
}
