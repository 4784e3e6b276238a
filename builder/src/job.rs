//! A derivation whose inputs are known by content, and so has a build key.

use std::collections::{BTreeMap, BTreeSet};

use rstore_core::{BuildKey, CheckKey, DerivationHash, ObjectId, Realisation, Store};
use rstore_derivations::{Derivation, Kind};

use crate::error::Result;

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
            _ => Ok(store.records().built(self.key)?),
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
