//! Lock files that pin packages of RPM and DEB repositories by path and hash.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use rstore_core::{ContentHash, StoreName};
use serde::{Deserialize, Serialize};

use super::key::PinnedKey;
use crate::gfx::table;
use crate::secrets::public_url;
use crate::{Derivation, Download, Kind, Sha256};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Repository {
    pub url: String,
    /// Only a DEB repository has a suite and a component.
    pub deb: Option<(String, String)>,
    /// Hashed, so that a recipe with keys builds only from a lock that they vouched for. Without
    /// any, the hash is that of the locks which were made before there were keys.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<PinnedKey>,
    /// The recipe says so. With neither this nor keys, it cannot be locked.
    #[serde(skip)]
    pub is_unsigned: bool,
    /// Its `Valid-Until` may have passed, as that of a snapshot has.
    #[serde(skip)]
    pub may_be_stale: bool,
}

/// What a recipe wants of some repositories.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RepositoryRequest {
    pub repositories: Vec<Repository>,
    pub names: Vec<String>,
    /// Names in which `{gfx}` stands for a processor.
    pub per_gfx: Vec<String>,
    pub host_packages: Vec<String>,
    /// A package of this version is taken before a newer one.
    #[serde(skip)]
    pub version: String,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RepositoryLock {
    pub version: u32,
    /// The request's hash, so that a lock that has fallen behind its recipe is noticed.
    pub request: String,
    #[serde(default, rename = "package")]
    pub packages: Vec<LockedPackage>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedPackage {
    /// Its place in the request's list.
    pub repository: usize,
    pub file: String,
    pub sha256: Sha256,
    /// The processors that need it, unless all do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gfx: Vec<String>,
}

impl FromStr for Repository {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let mut words = Vec::from_iter(text.split_whitespace());
        let may_be_stale = words.starts_with(&["deb", "[check-valid-until=no]"]);
        if may_be_stale {
            words.remove(1);
        }
        let (url, deb) = match words[..] {
            [url] => (url, None),
            ["deb", url, suite, component] => (url, Some((suite.into(), component.into()))),
            _ => bail!("a repository is an RPM repository's URL, or \"deb URL SUITE COMPONENT\""),
        };
        let url = url.trim_end_matches('/').to_owned();
        Ok(Self {
            url,
            deb,
            keys: Vec::new(),
            is_unsigned: false,
            may_be_stale,
        })
    }
}

impl Repository {
    pub fn url_of(&self, file: &str) -> String {
        format!("{}/{file}", self.url)
    }
}

impl RepositoryRequest {
    /// Has `keys` vouch for every repository but those in `unsigned`.
    pub(crate) fn trust(
        &mut self,
        mut keys: Vec<PinnedKey>,
        unsigned: &[Repository],
    ) -> anyhow::Result<()> {
        let is_same = |a: &Repository, b: &Repository| (&a.url, &a.deb) == (&b.url, &b.deb);
        for repository in unsigned {
            let is_listed = self.repositories.iter().any(|it| is_same(it, repository));
            let url = public_url(&repository.url);
            ensure!(
                is_listed,
                "`unsigned` names {url}, but not as `repositories` does"
            );
        }
        keys.sort();
        for repository in &mut self.repositories {
            repository.is_unsigned = unsigned.iter().any(|it| is_same(it, repository));
            if !repository.is_unsigned {
                repository.keys = keys.clone();
            }
        }
        ensure!(
            keys.is_empty() || self.repositories.iter().any(|it| !it.is_unsigned),
            "every repository is `unsigned`, so `keys` would check nothing; give `unsigned` a list of only those that are"
        );
        Ok(())
    }

    /// Of its URLs less their passwords, which frozen recipes do not have.
    pub fn hash(&self) -> String {
        let mut public = self.clone();
        for repository in &mut public.repositories {
            repository.url = public_url(&repository.url);
        }
        ContentHash::of(&public).to_string()
    }

    /// The locks of 0.1.0 hashed the passwords too.
    pub(crate) fn renew_hash_in(&self, text: &str) -> String {
        text.replace(&ContentHash::of(self).to_string(), &self.hash())
    }

    pub fn is_locked_by(&self, lock: &RepositoryLock) -> bool {
        self.renew_hash_in(&lock.request) == self.hash()
    }

    /// For every processor, so that a new GPU needs no new lock.
    pub fn kernel_packages(&self) -> impl Iterator<Item = (&'static str, Vec<String>)> {
        table::processors().map(|(processor, _)| {
            let names = self.per_gfx.iter();
            let names = names.map(|name| name.replace("{gfx}", processor));
            (processor, names.collect())
        })
    }

    /// The packages for these targets, or one derivation called `name` that stops any plan.
    /// `text` is that of the lock, which is called `file`.
    pub(crate) fn downloads(
        &self,
        name: StoreName,
        file: &str,
        text: Option<String>,
        gfx: &[String],
    ) -> anyhow::Result<Vec<Derivation>> {
        let refused = |reason: String, hint| Ok(vec![Derivation::refused(name, reason, hint)]);
        let lock = match text.map(|text| RepositoryLock::parse(&text)) {
            Some(Ok(lock)) if self.is_locked_by(&lock) => lock,
            Some(Ok(_)) => {
                return refused(
                    format!("{file} was made for other packages"),
                    "run `rstore lock`",
                );
            }
            Some(Err(error)) => {
                return refused(
                    format!("{file}: {error}"),
                    "mend it, or take the newest packages with `rstore lock --update`",
                );
            }
            None => return refused(format!("there is no {file}"), "run `rstore lock`"),
        };
        let is_target =
            |processor: &String| gfx.iter().any(|id| id.split(':').next() == Some(processor));
        let needed = lock.packages.iter();
        let needed =
            needed.filter(|package| package.gfx.is_empty() || package.gfx.iter().any(is_target));
        let download = |package: &LockedPackage| {
            let repository = self.repositories.get(package.repository);
            let repository = repository
                .with_context(|| format!("{file} names no repository for {}", package.file))?;
            let name = PathBuf::from(&package.file);
            let name = StoreName::lossy(&name.file_name().unwrap_or_default().to_string_lossy());
            let download = Download {
                sha256: package.sha256,
                urls: vec![repository.url_of(&package.file).into()],
                git: None,
                size: None,
            };
            Ok(Derivation::new(name, Kind::Download(download)))
        };
        needed.map(download).collect()
    }
}

impl RepositoryLock {
    pub const VERSION: u32 = 1;

    pub fn parse(text: &str) -> Result<Self, String> {
        if super::is_later(text, Self::VERSION) {
            return Err("a later rstore wrote it".to_owned());
        }
        super::parse(text)
    }

    pub fn to_text(&self) -> String {
        super::to_text(self)
    }
}

#[test]
fn a_request_has_the_hash_that_old_locks_hold_until_it_pins_a_key() {
    let repository: Repository = "deb site: s main".parse().unwrap();
    let hash = |keys: &[String], unsigned: &[Repository]| {
        let mut request = RepositoryRequest {
            version: String::new(),
            repositories: vec![repository.clone()],
            names: vec!["v".to_owned()],
            per_gfx: Vec::new(),
            host_packages: Vec::new(),
        };
        let keys = keys.iter().map(|key| key.parse().unwrap()).collect();
        request.trust(keys, unsigned).unwrap();
        request.hash()
    };
    let old = "h795c49rcp5ne4kjiba98hh1jaujkjep";
    assert_eq!(hash(&[], &[]), old);
    assert_eq!(hash(&[], std::slice::from_ref(&repository)), old);
    let keyed = |digit: &str, file| hash(&[format!("{} {file}", digit.repeat(40))], &[]);
    assert_eq!(keyed("A", "here"), keyed("a", "there"));
    assert!(![old, &keyed("B", "here")].contains(&&*keyed("A", "here")));
}
