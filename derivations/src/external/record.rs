//! What an output remembers of the externals that it was built against.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use rstore_core::{ContentHash, ObjectId, Result, Store, StoreName};
use serde::{Deserialize, Serialize};

use super::hash_of;

/// In `meta`, and so in caches and releases too.
const KEY: &str = "rstore:externals";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ExternalRecord {
    pub name: StoreName,
    pub path: PathBuf,
    pub version: Option<String>,
    pub places: BTreeMap<PathBuf, ContentHash>,
}

/// How the host's files compare with those that some objects were built against.
#[derive(Debug)]
pub struct Standing {
    pub external: ExternalRecord,
    pub users: Vec<ObjectId>,
    /// Such as "/usr/lib64/libslurm.so differs".
    pub difference: Option<String>,
}

impl fmt::Display for ExternalRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = self.version.iter().map(|it| format!(" {it}"));
        write!(
            f,
            "{}{} at {}",
            self.name,
            String::from_iter(version),
            self.path.display()
        )
    }
}

impl ExternalRecord {
    pub fn content(&self) -> ContentHash {
        ContentHash::of(&self.places)
    }

    pub(crate) fn note_in(meta: &mut BTreeMap<String, String>, records: &[&Self]) {
        if !records.is_empty() {
            meta.insert(KEY.to_owned(), serde_json::json!(records).to_string());
        }
    }

    /// For each of these objects and all that they refer to, those that it was built against.
    pub fn below<'a>(
        store: &Store,
        tops: impl IntoIterator<Item = &'a ObjectId>,
    ) -> Result<BTreeMap<Self, Vec<ObjectId>>> {
        let mut found: BTreeMap<Self, Vec<ObjectId>> = BTreeMap::new();
        for id in store.closure(tops)? {
            for made in store.records().realisations(&id)?.into_values() {
                let noted = made.meta.get(KEY).map(|text| serde_json::from_str(text));
                for record in noted.into_iter().flatten().flat_map(Vec::<Self>::into_iter) {
                    let users = found.entry(record).or_default();
                    users.extend((!users.contains(&id)).then(|| id.clone()));
                }
            }
        }
        Ok(found)
    }

    /// As `below`, with what this host has now.
    pub fn standing<'a>(
        store: &Store,
        tops: impl IntoIterator<Item = &'a ObjectId>,
    ) -> Result<Vec<Standing>> {
        let judge = |(external, users): (Self, _)| Standing {
            difference: external.difference(),
            external,
            users,
        };
        let all = Self::below(store, tops)?.into_iter().map(judge);
        let (same, mut changed): (Vec<_>, Vec<_>) = all.partition(|it| it.difference.is_none());
        // An object that came out the same against the present files is as good as new.
        for old in &mut changed {
            let present = || {
                same.iter()
                    .filter(|it| it.external.name == old.external.name)
            };
            old.users
                .retain(|id| !present().any(|it| it.users.contains(id)));
        }
        changed.retain(|it| !it.users.is_empty());
        Ok(same.into_iter().chain(changed).collect())
    }

    pub(super) fn difference(&self) -> Option<String> {
        // Compute nodes often lack them.
        let is_for_builds = |place: &Path| {
            let mut parts = place.iter();
            parts.any(|part| {
                ["include", "pkgconfig", "cmake"]
                    .iter()
                    .any(|it| part == *it)
            }) || place.extension().is_some_and(|it| it == "a")
        };
        let has_run_time_name = |place: &Path, hash: &ContentHash| {
            let start = format!("{}.", place.display());
            let beside = place.parent().into_iter().flat_map(super::places::paths_in);
            let mut longer = beside.filter(|it| it.to_string_lossy().starts_with(&start));
            longer.any(|it| hash_of(&it).is_ok_and(|found| found == *hash))
        };
        self.places.iter().find_map(|(place, hash)| {
            let how = match hash_of(place) {
                Ok(found) if found == *hash => return None,
                _ if place.exists() => "differs",
                _ if is_for_builds(place) || has_run_time_name(place, hash) => return None,
                _ => "is missing",
            };
            Some(format!("{} {how}", place.display()))
        })
    }
}
