//! Turns a recipe's package specs into a lock.

use std::fs::File;

use rattler_conda_types::{
    GenericVirtualPackage, MatchSpec, ParseStrictness, RepoData, RepoDataRecord,
};
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rstore_derivations::{CondaLock, LockRequest, Sha256};

use crate::download::{CONDA_FORGE, Downloader, conda_forge};
use crate::error::{AnyError, Error, Result};
use crate::event::Listener;
use crate::{Event, Mirrors};

/// The oldest host that locked packages must run on: RHEL 8.
const HOST: [(&str, &str); 3] = [("__unix", "0"), ("__linux", "4.18"), ("__glibc", "2.28")];

pub struct Solver<'a> {
    downloader: Downloader<'a>,
    listener: Listener<'a>,
    /// Fetched for the first lock that needs it.
    channel: Vec<RepoDataRecord>,
}

impl<'a> Solver<'a> {
    pub fn new(mirrors: &'a Mirrors, listener: &'a (dyn Fn(Event<'_>) + Sync)) -> Self {
        Self {
            downloader: Downloader::new(mirrors, listener),
            listener,
            channel: Vec::new(),
        }
    }

    pub(crate) fn note(&self, text: &str) {
        (self.listener)(Event::Note(text));
    }

    /// Keeps the packages of `earlier` as far as the specs allow.
    pub fn solve(&mut self, request: &LockRequest, earlier: &CondaLock) -> Result<CondaLock> {
        self.try_solve(&request.specs, earlier)
            .map_err(|error| Error::Solve {
                lock: request.path.clone(),
                reason: error.to_string(),
            })
    }

    fn try_solve(&mut self, specs: &[String], earlier: &CondaLock) -> Result<CondaLock, AnyError> {
        let parse = |spec: &String| MatchSpec::from_str(spec, ParseStrictness::Lenient);
        let parsed: Vec<MatchSpec> = specs.iter().map(parse).collect::<Result<_, _>>()?;
        if self.channel.is_empty() {
            self.channel = self.fetch_channel()?;
        }
        let mut virtual_packages = Vec::new();
        for (name, version) in HOST {
            virtual_packages.push(GenericVirtualPackage {
                name: name.parse()?,
                version: version.parse()?,
                build_string: "0".parse()?,
            });
        }
        let kept = self
            .channel
            .iter()
            .filter(|record| earlier.packages.contains_key(&file_of(record)));
        let task = SolverTask {
            specs: parsed,
            virtual_packages,
            locked_packages: kept.collect(),
            ..SolverTask::from_iter([&self.channel])
        };
        let mut lock = CondaLock {
            specs: specs.to_vec(),
            ..CondaLock::default()
        };
        for record in resolvo::Solver.solve(task)?.records {
            let file = file_of(&record);
            let sha256 = record
                .package_record
                .sha256
                .ok_or(format!("{file} has no SHA-256"))?;
            lock.packages.insert(file, Sha256(sha256.into()));
            let name = record.package_record.name.as_normalized().to_owned();
            lock.sizes
                .extend(record.package_record.size.map(|size| (name.clone(), size)));
            let license = record.package_record.license;
            lock.licenses.extend(license.map(|license| (name, license)));
        }
        Ok(lock)
    }

    pub(crate) fn fetch_index(&self, url: &str) -> Result<File, AnyError> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("index");
        let fetched = self.downloader.fetch_unpinned(url, &file)?;
        fetched.map_err(|attempts| attempts.join("; "))?;
        Ok(File::open(file)?)
    }

    fn fetch_channel(&self) -> Result<Vec<RepoDataRecord>, AnyError> {
        let mut records = Vec::new();
        for subdir in ["linux-64", "noarch"] {
            let file = self.fetch_index(&format!("{CONDA_FORGE}{subdir}/repodata.json.zst"))?;
            let listing: RepoData = serde_json::from_slice(&zstd::decode_all(file)?)?;
            records.extend(listing.into_repo_data_records(&conda_forge()));
        }
        Ok(records)
    }
}

fn file_of(record: &RepoDataRecord) -> String {
    format!("{}/{}", record.package_record.subdir, record.identifier)
}
