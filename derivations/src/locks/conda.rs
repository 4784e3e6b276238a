//! Lock files, which pin a conda-forge environment by package and hash, not by host.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::bail;
use rstore_core::StoreName;
use serde::{Deserialize, Serialize};

use crate::CondaPackage;
use crate::{Derivation, Kind, Sha256};

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CondaLock {
    /// What was solved, so that a lock that has fallen behind its recipe is noticed.
    pub specs: Vec<String>,
    /// By `SUBDIR/NAME-VERSION-BUILD.conda`.
    pub packages: BTreeMap<String, Sha256>,
    /// By the packages' names. They are in no hash.
    #[serde(default)]
    pub licenses: BTreeMap<String, String>,
    /// Likewise, in bytes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sizes: BTreeMap<String, u64>,
}

/// A lock file that a recipe in a folder asks for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LockRequest {
    pub path: PathBuf,
    pub specs: Vec<String>,
}

impl CondaLock {
    pub fn parse(text: &str) -> Result<Self, String> {
        super::parse(text)
    }

    pub fn to_text(&self) -> String {
        super::to_text(self)
    }
}

/// `lock` is what the file called `file` holds, if there is one.
pub(crate) fn environment(
    name: StoreName,
    file: &str,
    lock: Option<&Result<CondaLock, String>>,
    specs: &[String],
    only: Option<&[String]>,
) -> anyhow::Result<Derivation> {
    let refused = |reason: String, hint: &str| Ok(Derivation::refused(name.clone(), reason, hint));
    if std::env::consts::ARCH != "x86_64" {
        let reason = format!(
            "its packages are for x86_64, and this host is {}",
            std::env::consts::ARCH
        );
        return refused(reason, "build on an x86_64 host");
    }
    let lock = match lock {
        Some(Ok(lock)) => lock,
        Some(Err(error)) => {
            return refused(
                format!("{file}: {error}"),
                "mend it, or take the newest packages with `rstore lock --update`",
            );
        }
        None => return refused(format!("there is no {file}"), "run `rstore lock`"),
    };
    if lock.specs != specs {
        return refused(
            format!("{file} was made for other specs"),
            "run `rstore lock`",
        );
    }
    let locked = lock.packages.iter().map(|(file, sha256)| {
        let mut package = CondaPackage {
            file: file.clone(),
            sha256: *sha256,
            license: None,
            size: None,
        };
        package.license = lock.licenses.get(package.name()).cloned();
        package.size = lock.sizes.get(package.name()).copied();
        package
    });
    let mut packages: Vec<CondaPackage> = locked.collect();
    if let Some(only) = only {
        if let Some(absent) = only
            .iter()
            .find(|name| !packages.iter().any(|p| p.name() == *name))
        {
            bail!("{file} has no package {absent:?}");
        }
        packages.retain(|package| only.iter().any(|name| name == package.name()));
    }
    Ok(Derivation::new(name, Kind::Conda(packages)))
}
