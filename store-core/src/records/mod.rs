//! What a store knows about objects, builds and checks. Records outlive their objects.

pub(crate) mod makers;
pub(crate) mod marks;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ObjectRecord;
use crate::fs::read::{read, read_json, read_json_folder};
use crate::{
    BuildKey, CheckKey, DerivationHash, Error, IoContext, Layout, Maker, ObjectId, Result, Store,
    StoreName, cbor, disk,
};

#[derive(Serialize, Deserialize)]
struct BuildRecord {
    key: BuildKey,
    output: ObjectId,
}

#[derive(Serialize, Deserialize)]
struct CheckRecord {
    key: CheckKey,
    output: ObjectId,
}

/// What a build cost, summed over its attempts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub wall_ms: u64,
    /// Each moment divided among the builds that ran in it, so that it counts once in their sum.
    pub own_ms: u64,
    pub cpu_ms: u64,
    /// The largest resident size of any one process, in bytes.
    pub peak_memory: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.wall_ms += other.wall_ms;
        self.own_ms += other.own_ms;
        self.cpu_ms += other.cpu_ms;
        self.peak_memory = self.peak_memory.max(other.peak_memory);
    }
}

/// How an object came to be. In no hash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// All that the phases were given, whether or not the output refers to it.
    pub inputs: BTreeSet<ObjectId>,
    pub user: Option<String>,
    pub host: String,
    pub rstore: String,
    /// Seconds since 1970.
    pub finished: u64,
    pub usage: Usage,
    pub resumed: bool,
    /// Its work directory was changed in a shell.
    pub edited: bool,
    /// An input was, or one of that input's.
    pub edited_input: bool,
    /// It went on from the finished phases of another recipe.
    pub mended: bool,
    pub compiler_cache: bool,
    /// A filter kept the build off the network, in place of a network namespace.
    pub socket_filter: bool,
}

/// An object has passed all the checks of one derivation, and so may be used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Realisation {
    pub drv: DerivationHash,
    pub key: BuildKey,
    pub checks: BTreeMap<String, CheckKey>,
    /// The inputs of its phases and of its checks.
    pub inputs: BTreeMap<DerivationHash, ObjectId>,
    pub gfx: Vec<String>,
    pub variant: BTreeMap<String, String>,
    pub meta: BTreeMap<String, String>,
}

impl Realisation {
    pub fn new(drv: DerivationHash, key: BuildKey) -> Self {
        Self {
            drv,
            key,
            checks: BTreeMap::new(),
            inputs: BTreeMap::new(),
            gfx: Vec::new(),
            variant: BTreeMap::new(),
            meta: BTreeMap::new(),
        }
    }

    /// The inputs that its `meta` names as `parts`. A cache holds them for other builds to use.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (DerivationHash, &ObjectId)> {
        let names = self.meta.get("parts").map_or("", String::as_str);
        let inputs = self.inputs.iter().map(|(drv, id)| (*drv, id));
        inputs.filter(move |(_, id)| names.split(' ').any(|name| id.name.as_str() == name))
    }
}

/// What was built and checked, by whom and how.
#[derive(Clone, Copy)]
pub struct Records<'a> {
    pub(crate) store: &'a Store,
}

impl Store {
    pub fn records(&self) -> Records<'_> {
        Records { store: self }
    }
}

impl Records<'_> {
    pub(crate) fn record_object(&self, record: &ObjectRecord) -> Result<()> {
        self.store.write_file(
            &self.store.layout.object_record(&record.id),
            &cbor::encode(record),
        )
    }

    /// What this key built. The object may since have been collected.
    pub fn built(&self, key: BuildKey) -> Result<Option<ObjectId>> {
        let record: Option<BuildRecord> = read(&self.store.layout.build_record(key), cbor::decode)?;
        let own = record.map(|record| record.output);
        Ok(own.or_else(|| self.store.upstream()?.records().built(key).ok()?))
    }

    /// Comes before the object, which is then known to need checks however a build ends.
    pub fn record_provenance(
        &self,
        key: BuildKey,
        output: &ObjectId,
        provenance: &Provenance,
    ) -> Result<()> {
        self.store.write_json(
            &self.store.layout.provenance(output).join(key.to_string()),
            provenance,
        )
    }

    /// The first output of a key wins while its object lasts.
    pub fn record_build(&self, key: BuildKey, output: &ObjectId) -> Result<()> {
        if let Some(first) = self.built(key)?
            && self.store.roots().hold(&first)?
        {
            return Ok(());
        }
        self.set_build(key, output)
    }

    pub fn set_build(&self, key: BuildKey, output: &ObjectId) -> Result<()> {
        let record = BuildRecord {
            key,
            output: output.clone(),
        };
        self.store
            .write_file(&self.store.layout.build_record(key), &cbor::encode(&record))
    }

    /// Takes another store's word for what a key builds, unless this one knows.
    pub fn adopt_build(&self, key: BuildKey, output: &ObjectId) -> Result<()> {
        match self.built(key)? {
            Some(_) => Ok(()),
            None => self.record_build(key, output),
        }
    }

    pub fn has_passed(&self, key: CheckKey) -> bool {
        self.store.layout.check_record(key).exists()
            || self
                .store
                .upstream()
                .is_some_and(|it| it.records().has_passed(key))
    }

    pub fn record_check(&self, key: CheckKey, output: &ObjectId) -> Result<()> {
        let record = CheckRecord {
            key,
            output: output.clone(),
        };
        self.store
            .write_file(&self.store.layout.check_record(key), &cbor::encode(&record))
    }

    pub fn provenance(&self, id: &ObjectId) -> Result<BTreeMap<BuildKey, Provenance>> {
        self.with_upstreams(|layout| read_json_folder(&layout.provenance(id)))
    }

    pub fn realisations(&self, id: &ObjectId) -> Result<BTreeMap<DerivationHash, Realisation>> {
        self.with_upstreams(|layout| read_json_folder(&layout.realisations(id)))
    }

    /// This store's records, over any of its upstream's. Damage there is for its owner to mend.
    fn with_upstreams<K: Ord, T>(
        &self,
        read: impl Fn(&Layout) -> Result<BTreeMap<K, T>>,
    ) -> Result<BTreeMap<K, T>> {
        let theirs = self.store.upstream().and_then(|it| read(&it.layout).ok());
        let mut records = theirs.unwrap_or_default();
        records.append(&mut read(&self.store.layout)?);
        Ok(records)
    }

    pub(crate) fn realisation_file(&self, id: &ObjectId, drv: DerivationHash) -> PathBuf {
        self.store.layout.realisations(id).join(drv.to_string())
    }

    /// False if it was already known. No mark that is known of that build is ever dropped.
    pub fn record_realisation(&self, id: &ObjectId, realisation: &Realisation) -> Result<bool> {
        let (path, mut new) = (
            self.realisation_file(id, realisation.drv),
            realisation.clone(),
        );
        let mut marks = new.take_marks();
        if let Ok(Some(mut known)) = read_json::<Realisation>(&path) {
            // Only a cache can say who built what was pulled.
            if let Some(maker) = known.meta.get(Maker::KEY).filter(|_| known.key == new.key) {
                let key = Maker::KEY.to_owned();
                new.meta.entry(key).or_insert(maker.clone());
            }
            if known.take_marks().is_superset(&marks) && known == new {
                return Ok(false);
            }
        }
        // A damaged record is for `verify` to name, and may be the one that this replaces.
        match self.mark_names(id, Some(new.key)) {
            Err(Error::Damaged { .. }) => {}
            known => marks.extend(known?),
        }
        new.set_marks(marks);
        self.store.write_json(&path, &new).map(|()| true)
    }

    /// What the builder noted of the last derivation of this name that it realised.
    pub fn last_build<T: DeserializeOwned>(&self, name: &StoreName) -> Result<Option<T>> {
        read_json(&self.store.layout.last_build(name))
    }

    /// It is only advice, and so is not flushed.
    pub fn record_last_build(&self, name: &StoreName, note: &impl Serialize) -> Result<()> {
        let path = self.store.layout.last_build(name);
        let text = serde_json::to_vec(note).doing("write", &path)?;
        disk::remove_tree(&path)?;
        self.store
            .open_to_append(&path)?
            .write_all(&text)
            .doing("write", path)
    }

    /// False for a build's output until one derivation's checks have all passed on it.
    pub fn is_usable(&self, id: &ObjectId) -> Result<bool> {
        Ok(self.provenance(id)?.is_empty() || !self.realisations(id)?.is_empty())
    }

    /// The logs that are left of an object's builds and checks.
    pub fn logs_of(&self, id: &ObjectId) -> Result<Vec<PathBuf>> {
        let builds = self
            .provenance(id)?
            .into_keys()
            .map(|key| self.store.layout.build_log(&id.name, key));
        let checks = self
            .realisations(id)?
            .into_values()
            .flat_map(|passed| passed.checks.into_values());
        let checks = checks.map(|key| self.store.layout.check_log(&id.name, key));
        Ok(builds.chain(checks).filter(|log| log.exists()).collect())
    }
}
