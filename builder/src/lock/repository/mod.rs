//! Turns package names into a lock, by the metadata of RPM and DEB repositories.

mod deb;
mod resolve;
mod rpm;

use std::cmp::Ordering;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use rstore_core::Limited;
use rstore_derivations::{RepositoryLock, RepositoryRequest};

use crate::Solver;
use crate::error::{AnyError, Error, Result};

/// Debian's whole index is a twentieth of this.
const MAX_INDEX: u64 = 1 << 30;

struct Package {
    name: String,
    version: String,
    repository: usize,
    file: String,
    sha256: Option<String>,
    provides: Vec<(String, Option<String>)>,
    /// Each is a list of alternatives.
    needs: Vec<Vec<Need>>,
    compare: fn(&str, &str) -> Ordering,
}

#[derive(Clone)]
struct Need {
    name: String,
    /// How a version may compare with this one: some of `<`, `=` and `>`.
    bound: Option<(&'static str, String)>,
}

/// Opens a file of one repository, unpacked.
type Fetch<'a> = &'a dyn Fn(&str) -> Result<BufReader<Box<dyn Read>>, AnyError>;

impl Solver<'_> {
    /// Keeps the packages of `earlier` as far as the request allows.
    pub fn resolve(
        &self,
        lock: &Path,
        request: &RepositoryRequest,
        earlier: &RepositoryLock,
    ) -> Result<RepositoryLock> {
        let packages = self.read_repositories(request);
        let resolved = packages.and_then(|packages| resolve::lock(&packages, request, earlier));
        resolved.map_err(|error| Error::Solve {
            lock: lock.to_owned(),
            reason: error.to_string(),
        })
    }

    fn read_repositories(&self, request: &RepositoryRequest) -> Result<Vec<Package>, AnyError> {
        let mut packages = Vec::new();
        for (number, repository) in request.repositories.iter().enumerate() {
            let fetch = |file: &str| {
                let opened = unpacked(self.fetch_index(&repository.url_of(file))?, file)?;
                let refusal = format!("{file} holds over {} GiB", MAX_INDEX >> 30);
                let limited: Box<dyn Read> = Box::new(Limited::new(opened, MAX_INDEX, refusal));
                Ok(BufReader::new(limited))
            };
            let found = match &repository.deb {
                Some((suite, component)) => deb::packages(&fetch, suite, component, number),
                None => rpm::packages(&fetch, number),
            };
            packages.extend(found.map_err(|error| format!("repository {}: {error}", number + 1))?);
        }
        Ok(packages)
    }
}

fn unpacked(file: File, name: &str) -> io::Result<Box<dyn Read>> {
    Ok(match name.rsplit('.').next() {
        Some("gz") => Box::new(flate2::read::MultiGzDecoder::new(file)),
        Some("zst") => Box::new(zstd::Decoder::new(file)?),
        Some("xml") => Box::new(file),
        _ => {
            return Err(io::Error::other(format!(
                "{name} is in neither gzip nor zstd"
            )));
        }
    })
}
