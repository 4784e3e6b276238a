//! Putting one derivation's output into the store.

use std::path::Path;

use rstore_core::{Manifest, ObjectId, Provenance};
use rstore_derivations::{Download, Kind};

use crate::error::Result;
use crate::execute::runner::Runner;
use crate::job::Job;
use crate::plan::Facts;

impl Runner<'_> {
    /// Puts a job's output into the store. False if another process had just done so.
    /// `idle` is called once a build's phases have ended.
    pub(crate) fn make(&self, job: &Job<'_>, idle: &dyn Fn()) -> Result<bool> {
        let name = &job.derivation.name;
        let lock = job.key.to_string();
        let _alone = match job.derivation.kind {
            // These are many, quick, and in no plan.
            Kind::Source(_) => self.store.locks().lock(&lock, || ())?,
            _ => self.alone(&lock, format_args!("building {name}"))?,
        };
        if let Some(output) = job.recorded_output(self.store)?
            && !self.planner.is_disowned(job, Some(&output))?
            && self.store.roots().hold(&output)?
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
        self.fetcher
            .downloader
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
        let replaces = self
            .planner
            .is_disowned(job, self.store.records().built(job.key)?.as_ref())?;
        provenance.inputs = job.objects(&job.derivation.build_inputs());
        provenance.user = Some(rstore_core::user_name());
        provenance.host = crate::host::name();
        provenance.rstore = env!("CARGO_PKG_VERSION").to_owned();
        provenance.finished = rstore_core::now();
        self.store
            .records()
            .record_provenance(job.key, &manifest.id(), &provenance)?;
        let output = self.store.publisher().add(manifest, tree)?;
        if replaces {
            self.store.records().renew_marks(&output, job.key)?;
            self.store.records().replace_build(job.key, &output)?;
        } else {
            self.store.records().record_build(job.key, &output)?;
        }
        Ok(output)
    }
}
