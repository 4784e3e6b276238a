//! Reading a DEB repository's `Packages`.

use std::cmp::Ordering;
use std::fs::File;
use std::time::SystemTime;

use deb822_fast::Deb822;
use debversion::Version;

use super::distrust::Distrust;
use super::openpgp::Keyring;
use super::release::Release;
use super::remote::{Remote, unpacked, whole};
use super::{Listing, Need, Package};
use crate::error::AnyError;

fn release(
    remote: &Remote<'_>,
    keyring: &Keyring,
    suite: &str,
) -> Result<(Release, String), AnyError> {
    let name = format!("dists/{suite}/InRelease");
    let (text, signer) = match remote.fetch(&name) {
        Ok(file) => keyring.open(&whole(file, &name)?, &name)?,
        Err(absence) => {
            let beside = remote.read_signed(keyring, &format!("dists/{suite}/Release"), ".gpg");
            let (data, signer) = beside.map_err(|error| match error.is::<Distrust>() {
                true => error,
                false => Distrust::new(
                    format!("it has no signed Release: {absence}; {error}"),
                    "check the URL and the suite; if its owner signs nothing, list the repository in the recipe's `unsigned`",
                )
                .into(),
            })?;
            (String::from_utf8(data)?, signer)
        }
    };
    let release = Release::parse(&text)?;
    release.require_suite(suite)?;
    if !remote.repository.may_be_stale {
        release.require_current(SystemTime::now())?;
    }
    Ok((release, signer))
}

/// The first form of the list that is served. A Release names forms that are not.
fn index(
    remote: &Remote<'_>,
    release: Option<&Release>,
    suite: &str,
    component: &str,
) -> Result<(File, String), AnyError> {
    let mut misses = Vec::new();
    for suffix in [".gz", ".xz", ".zst", ""] {
        let inside = format!("{component}/binary-amd64/Packages{suffix}");
        let hash = match release.map(|it| it.hash_of(&inside)) {
            Some(None) => continue,
            listed => listed.flatten(),
        };
        let name = format!("dists/{suite}/{inside}");
        match remote.fetch(&name) {
            Ok(mut file) => {
                (hash.iter()).try_for_each(|it| it.require_of(&mut file, &name))?;
                return Ok((file, name));
            }
            Err(miss) => misses.push(miss),
        }
    }
    Err(misses.into_iter().next().unwrap_or_else(|| {
        let problem = format!("its Release has no SHA-256 of {component}/binary-amd64/Packages");
        Distrust::new(problem, "check the component's name").into()
    }))
}

pub(super) fn packages(
    remote: &Remote<'_>,
    suite: &str,
    component: &str,
    repository: usize,
) -> Result<Listing, AnyError> {
    let signed = (remote.keyring.as_ref()).map(|keyring| release(remote, keyring, suite));
    let (release, signer) = signed.transpose()?.unzip();
    let (file, name) = index(remote, release.as_ref(), suite, component)?;
    let index = unpacked(file, &name)?;
    let mut packages = Vec::new();
    for paragraph in Deb822::iter_paragraphs_from_reader(index) {
        let paragraph = paragraph?;
        let field = |name: &str| paragraph.get(name).map(str::to_owned);
        let required = |name: &str| field(name).ok_or_else(|| format!("a package has no {name}"));
        let items = |name: &str| {
            let items = paragraph.get(name).unwrap_or_default().split(',');
            items.filter(|item| !item.trim().is_empty())
        };
        let needs = items("Pre-Depends").chain(items("Depends"));
        let provides = items("Provides").map(need);
        packages.push(Package {
            name: required("Package")?,
            version: required("Version")?,
            repository,
            file: required("Filename")?,
            sha256: field("SHA256"),
            provides: provides
                .map(|it| (it.name, it.bound.map(|(_, version)| version)))
                .collect(),
            needs: needs
                .map(|item| item.split('|').map(need).collect())
                .collect(),
            compare,
        });
    }
    Ok((packages, signer))
}

/// Reads `name:any (>= 1.0)`.
fn need(text: &str) -> Need {
    let (name, bound) = text.split_once('(').unwrap_or((text, ""));
    let bound = bound.trim().trim_end_matches(')');
    let signs = [
        ("<<", "<"),
        ("<=", "<="),
        (">>", ">"),
        (">=", ">="),
        ("=", "="),
    ];
    let read = |(sign, allowed): (&str, &'static str)| {
        Some((allowed, bound.strip_prefix(sign)?.trim().to_owned()))
    };
    Need {
        name: name.split(':').next().unwrap_or_default().trim().to_owned(),
        bound: signs.into_iter().find_map(read),
    }
}

fn compare(one: &str, other: &str) -> Ordering {
    let parse = |text: &str| text.parse::<Version>().ok();
    parse(one).cmp(&parse(other))
}
