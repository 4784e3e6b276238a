//! A derivation whose inputs are known by content, and so has a build key.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rstore_core::{
    BuildKey, CheckKey, DerivationHash, Manifest, ObjectId, Provenance, Realisation, Store,
};
use rstore_derivations::{Derivation, Download, Kind};

use crate::Builder;
use crate::error::Result;
use crate::plan::Facts;

pub(crate) struct Job<'a> {
    pub drv: DerivationHash,
    pub derivation: &'a Derivation,
    /// At least the build's inputs; before checks run, theirs too.
    pub inputs: BTreeMap<DerivationHash, ObjectId>,
    pub key: BuildKey,
}

impl<'a> Job<'a> {
    pub fn new(
        drv: DerivationHash,
        derivation: &'a Derivation,
        output_of: impl Fn(DerivationHash) -> Option<ObjectId>,
    ) -> Self {
        let known = derivation
            .inputs()
            .into_iter()
            .filter_map(|input| Some((input, output_of(input)?)));
        let inputs: BTreeMap<DerivationHash, ObjectId> = known.collect();
        let key = derivation.build_key(&|input| inputs[&input].logical_path());
        Self {
            drv,
            derivation,
            inputs,
            key,
        }
    }

    pub fn path_of(&self) -> impl Fn(DerivationHash) -> String {
        |input| self.inputs[&input].logical_path()
    }

    pub fn objects(&self, inputs: &BTreeSet<DerivationHash>) -> BTreeSet<ObjectId> {
        inputs
            .iter()
            .map(|input| self.inputs[input].clone())
            .collect()
    }

    /// The output, if it is known without building. The object may not be in the store.
    pub fn recorded_output(&self, store: &Store) -> Result<Option<ObjectId>> {
        match &self.derivation.kind {
            Kind::Source(source) => Ok(Some(source.id.clone())),
            _ => Ok(store.built(self.key)?),
        }
    }

    pub fn check_keys(&self, output: &ObjectId) -> BTreeMap<String, CheckKey> {
        let build = self.derivation.as_build();
        build
            .map(|build| build.check_keys(output, &self.path_of()))
            .unwrap_or_default()
    }

    pub fn realisation(&self, output: &ObjectId) -> Realisation {
        let mut realisation = Realisation::new(self.drv, self.key);
        realisation.checks = self.check_keys(output);
        realisation.inputs = self.inputs.clone();
        realisation.meta = self.derivation.meta.clone();
        if let Some(build) = self.derivation.as_build() {
            realisation.gfx = build.gfx.targets();
            realisation.variant = build.variant.clone();
        }
        realisation
    }
}

impl Builder<'_> {
    /// Puts a job's output into the store. False if another process had just done so.
    /// `idle` is called once a build's phases have ended.
    pub(crate) fn make(&self, job: &Job<'_>, idle: &dyn Fn()) -> Result<bool> {
        let name = &job.derivation.name;
        let waiting = || {
            self.note(&format!(
                "waiting for another process that is building {name}"
            ))
        };
        let _alone = self.store.lock(&job.key.to_string(), waiting)?;
        if let Some(output) = job.recorded_output(self.store)?
            && !self.is_disowned(job, Some(&output))?
            && self.store.hold(&output)?
        {
            return Ok(false);
        }
        self.produce(job, idle)?;
        Ok(true)
    }

    /// As `make`, whatever the store already holds. The caller has the key's lock.
    pub(crate) fn produce(&self, job: &Job<'_>, idle: &dyn Fn()) -> Result<ObjectId> {
        match &job.derivation.kind {
            Kind::Source(source) => Ok(source.add_to(self.store)?),
            Kind::Download(download) => self.add_download(job, download),
            Kind::Conda(packages) => self.install_conda(job, packages),
            Kind::Build(build) => self.build(job, build, idle),
        }
    }

    fn add_download(&self, job: &Job<'_>, download: &Download) -> Result<ObjectId> {
        let name = &job.derivation.name;
        self.downloader
            .with_download(self.store, name.as_str(), download, |tree| {
                let manifest = Manifest::of_source(tree, name.clone(), |_| true)?;
                self.publish(job, &manifest, tree, Provenance::default())
            })
    }

    pub(crate) fn publish(
        &self,
        job: &Job<'_>,
        manifest: &Manifest,
        tree: &Path,
        mut provenance: Provenance,
    ) -> Result<ObjectId> {
        let replaces = self.is_disowned(job, self.store.built(job.key)?.as_ref())?;
        provenance.inputs = job.objects(&job.derivation.build_inputs());
        provenance.user = Some(rstore_core::user_name());
        provenance.host = crate::host::name();
        provenance.rstore = env!("CARGO_PKG_VERSION").to_owned();
        provenance.finished = rstore_core::now();
        self.store
            .record_provenance(job.key, &manifest.id(), &provenance)?;
        let output = self.store.add(manifest, tree)?;
        if replaces {
            self.store.renew_marks(&output, job.key)?;
            self.store.replace_build(job.key, &output)?;
        } else {
            self.store.record_build(job.key, &output)?;
        }
        Ok(output)
    }
}
