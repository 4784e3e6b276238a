//! What a store has: profiles, modules and objects.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rstore_core::modules::{self, Remembered};
use rstore_core::{Generation, Maker, Mark, ObjectId, Store, StoreName};
use serde::Serialize;

use crate::error::{Error, Result};

#[derive(Serialize)]
pub struct Inventory {
    pub profiles: Vec<ListedProfile>,
    pub modules: Vec<ListedModule>,
}

/// A generation, as much as a list says of it.
#[derive(Serialize)]
pub struct Deployed {
    pub profile: StoreName,
    #[serde(rename = "generation")]
    pub number: u32,
    pub path: PathBuf,
    pub packages: Vec<StoreName>,
    pub gfx: BTreeSet<String>,
    #[serde(skip)]
    pub generation: Generation,
}

#[derive(Serialize)]
pub struct ListedProfile {
    #[serde(flatten)]
    pub current: Deployed,
    /// Those that have not been collected.
    pub generations: Vec<u32>,
}

#[derive(Serialize)]
pub struct ListedModule {
    /// `NAME/VERSION`.
    pub module: String,
    pub default: bool,
    pub retired: bool,
    pub dirs: BTreeSet<PathBuf>,
    #[serde(flatten)]
    pub of: Deployed,
}

#[derive(Serialize)]
pub struct ListedObject {
    pub object: ObjectId,
    pub size: u64,
    pub version: Option<String>,
    pub gfx: BTreeSet<String>,
    pub made_by: Vec<Maker>,
    pub marks: Vec<Mark>,
}

impl Deployed {
    fn of(store: &Store, profile: &StoreName, generation: Generation) -> Self {
        let members = &generation.members;
        Self {
            profile: profile.clone(),
            number: generation.number,
            path: store.path(&generation.object),
            packages: members.iter().map(|it| it.name.clone()).collect(),
            gfx: members.iter().flat_map(|it| it.gfx.clone()).collect(),
            generation,
        }
    }
}

impl Inventory {
    pub fn of(store: &Store) -> Result<Self> {
        let (mut profiles, mut listed) = (Vec::new(), Vec::new());
        for profile in store.profiles()? {
            let (name, Some(current)) = (profile.name(), profile.current_if_any()?) else {
                continue;
            };
            let kept = profile.generations()?.into_iter().filter(|it| !it.retired);
            profiles.push(ListedProfile {
                current: Deployed::of(store, name, current),
                generations: kept.map(|it| it.number).collect(),
            });
            let remembered = Remembered::of(store, name)?;
            let default = modules::default_version(store, &profile)?;
            for (label, version) in &remembered.versions {
                listed.push(ListedModule {
                    module: format!("{}/{label}", remembered.name.as_ref().unwrap_or(name)),
                    default: default.as_ref() == Some(label),
                    retired: version.retired,
                    dirs: remembered.places.iter().map(|it| it.0.clone()).collect(),
                    of: Deployed::of(store, name, profile.generation(version.generation)?),
                });
            }
        }
        listed.sort_by(|a, b| a.module.cmp(&b.module));
        Ok(Self {
            profiles,
            modules: listed,
        })
    }

    /// What `module load` gives for `NAME/VERSION`, or for `NAME` alone.
    pub fn module(&self, typed: &str) -> Result<&ListedModule> {
        let is_meant = |it: &&ListedModule| {
            it.module == typed || it.default && it.module.split('/').next() == Some(typed)
        };
        match Vec::from_iter(self.modules.iter().filter(is_meant))[..] {
            [only] => Ok(only),
            [] => Err(Error::wrong_request(
                format!("this store has published no module {typed}"),
                "`rstore inventory` lists its modules",
            )),
            _ => Err(Error::wrong_request(
                format!("several profiles are published as {typed}, in different folders"),
                "name one by its `path` in `rstore inventory --json`",
            )),
        }
    }
}

/// All of a store's, by name.
pub fn objects(store: &Store) -> Result<Vec<ListedObject>> {
    let mut ids = Vec::from_iter(store.objects()?);
    // Without a record it is someone's copy, or is for `verify` to name.
    ids.retain(|id| store.object_record(id).is_ok());
    ids.sort_by(|a, b| a.name.cmp(&b.name));
    let list = |object: ObjectId| {
        let made = store.records().realisations(&object)?;
        Ok(ListedObject {
            size: store.object_record(&object)?.size,
            version: made.values().find_map(|it| it.meta.get("version").cloned()),
            gfx: made.values().flat_map(|it| it.gfx.clone()).collect(),
            made_by: store.records().makers(&object)?,
            marks: store.records().marks(&object)?,
            object,
        })
    };
    ids.into_iter().map(list).collect()
}
