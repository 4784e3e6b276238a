//! All that a store knows of an object.

use std::collections::{BTreeMap, BTreeSet};

use rstore_core::{Error, Maker, Mark, ObjectId, Provenance, Realisation, Store};
use rstore_derivations::ExternalRecord;

use crate::error::Result;

pub struct ObjectFacts {
    pub references: BTreeSet<ObjectId>,
    /// The size and marks of each, the object's own included.
    pub closure: BTreeMap<ObjectId, (u64, Vec<Mark>)>,
    /// Its checks have passed.
    pub usable: bool,
    pub made_by: Vec<Maker>,
    pub externals: Vec<ExternalRecord>,
    pub provenance: Vec<Provenance>,
    pub realisations: Vec<Realisation>,
}

impl ObjectFacts {
    pub fn of(store: &Store, id: &ObjectId) -> Result<Self> {
        if !store.contains(id) {
            return Err(Error::Missing(id.clone()).into());
        }
        let records = store.records();
        let mut closure = BTreeMap::new();
        for member in store.closure([id])? {
            let about = (store.object_record(&member)?.size, records.marks(&member)?);
            closure.insert(member, about);
        }
        Ok(Self {
            references: store.object_record(id)?.references,
            closure,
            usable: records.is_usable(id)?,
            made_by: records.makers(id)?,
            externals: ExternalRecord::below(store, [id])?.into_keys().collect(),
            provenance: records.provenance(id)?.into_values().collect(),
            realisations: records.realisations(id)?.into_values().collect(),
        })
    }
}
