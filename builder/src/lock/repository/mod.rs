//! Turns package names into a lock, by the metadata of RPM and DEB repositories.

mod deb;
mod distrust;
mod openpgp;
mod release;
mod remote;
mod resolve;
mod rpm;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::path::Path;
use std::time::SystemTime;

use rstore_core::Address;
use rstore_derivations::{Repository, RepositoryLock, RepositoryRequest};

use crate::Solver;
use crate::error::{AnyError, Error, Result};
use distrust::Distrust;
use openpgp::Keyring;
use remote::Remote;

/// A repository's packages, and the key that vouches for them.
type Listing = (Vec<Package>, Option<String>);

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

impl Solver<'_> {
    /// Keeps the packages of `earlier` as far as the request allows.
    pub fn resolve(
        &self,
        lock: &Path,
        request: &RepositoryRequest,
        earlier: &RepositoryLock,
    ) -> Result<RepositoryLock> {
        let unsolved = |reason: String| Error::Solve {
            lock: lock.to_owned(),
            reason,
        };
        let mut packages = Vec::new();
        for (number, repository) in request.repositories.iter().enumerate() {
            let mut name = Address::from(repository.url.as_str()).to_string();
            name.extend(repository.deb.iter().map(|(suite, _)| format!(" {suite}")));
            let (found, signer) = self.read(repository, number).map_err(|error| {
                let failure = unsolved(format!("repository {} ({name}): {error}", number + 1));
                match error.downcast_ref::<Distrust>() {
                    Some(distrust) => Error::failed(failure.to_string(), distrust.hint),
                    None => failure,
                }
            })?;
            self.note(&match signer {
                Some(signer) => format!("{name} is signed by {signer}"),
                None => format!("{name} is taken as served, since the recipe calls it unsigned"),
            });
            packages.extend(found);
        }
        resolve::lock(&packages, request, earlier).map_err(|error| unsolved(error.to_string()))
    }

    fn read(&self, repository: &Repository, number: usize) -> Result<Listing, AnyError> {
        let keyring = (!repository.is_unsigned).then(|| self.keyring(repository));
        let remote = Remote {
            solver: self,
            repository,
            keyring: keyring.transpose()?,
        };
        match &repository.deb {
            Some((suite, component)) => deb::packages(&remote, suite, component, number),
            None => rpm::packages(&remote, number),
        }
    }

    fn keyring(&self, repository: &Repository) -> Result<Keyring, Distrust> {
        if repository.keys.is_empty() {
            return Err(Distrust::new(
                "the recipe pins no key for it",
                "give rocm_vendor `keys = [\"FINGERPRINT URL\"]`, or `unsigned = True` if the repository has no signature\n\
                 if the pinned recipes are too old to have those arguments, first run `rstore lock --update --only rocm`",
            ));
        }
        let mut keyring = Keyring::at(SystemTime::now());
        for key in &repository.keys {
            let name = key.file.to_string();
            let file = self.fetch_index(key.file.expose());
            let file = file.and_then(|file| Ok(remote::whole(file, &name)?));
            let file = file.map_err(|error| {
                let hint = "check its URL or path in `keys`; a copy from anywhere will do";
                Distrust::new(
                    format!("cannot get the key {}: {error}", key.fingerprint),
                    hint,
                )
            })?;
            keyring.add(&key.fingerprint, &file, &name)?;
        }
        Ok(keyring)
    }
}
