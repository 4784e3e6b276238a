//! What a cache holds, by the word of every key that has pushed to it.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::Serialize;

use super::record::{Record, object_file};
use super::{Cache, Release};
use crate::{Maker, ObjectId, Result, StoreName};

#[derive(Debug, Serialize)]
pub struct Holdings {
    pub releases: Vec<Release>,
    /// By name.
    pub objects: Vec<Listed>,
}

#[derive(Debug, Serialize)]
pub struct Listed {
    pub object: ObjectId,
    /// Once pulled.
    pub size: u64,
    pub version: Option<String>,
    pub gfx: BTreeSet<String>,
    pub made_by: BTreeSet<Maker>,
    pub marks: BTreeSet<String>,
}

impl Cache {
    /// It checks no signature, and so is for looking only.
    pub fn holdings(&self) -> Result<Holdings> {
        self.require()?;
        let (mut releases, names) = (Vec::new(), self.list("releases")?);
        for name in BTreeSet::<StoreName>::from_iter(names.iter().flat_map(|it| it.name.parse())) {
            let all = self.unverified_releases(&name)?.into_iter();
            releases.extend(all.max_by_key(|it| it.sequence));
        }
        let files = self.list("objects")?;
        let mut ids: Vec<ObjectId> = files.iter().flat_map(|it| it.name.parse()).collect();
        ids.sort_by(|a, b| (&a.name, a).cmp(&(&b.name, b)));
        let objects = ids.into_par_iter().map(|id| self.listed(id));
        Ok(Holdings {
            releases,
            objects: objects.collect::<Result<_>>()?,
        })
    }

    fn listed(&self, object: ObjectId) -> Result<Listed> {
        let (mut size, mut made) = (0, Vec::new());
        for record in self.unverified_records(&object_file(&object))? {
            if let Record::Object(offer) = record {
                size = offer.object.size;
                made.extend(offer.realisations);
            }
        }
        Ok(Listed {
            object,
            size,
            version: made.iter().find_map(|it| it.meta.get("version").cloned()),
            gfx: made.iter().flat_map(|it| it.gfx.clone()).collect(),
            made_by: made.iter().filter_map(Maker::named_in).collect(),
            marks: made.iter_mut().flat_map(|it| it.take_marks()).collect(),
        })
    }
}
