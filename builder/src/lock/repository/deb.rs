//! Reading a DEB repository's `Packages`.

use std::cmp::Ordering;

use deb822_fast::Deb822;
use debversion::Version;

use super::{Fetch, Need, Package};
use crate::error::AnyError;

pub(super) fn packages(
    fetch: Fetch<'_>,
    suite: &str,
    component: &str,
    repository: usize,
) -> Result<Vec<Package>, AnyError> {
    let index = fetch(&format!(
        "dists/{suite}/{component}/binary-amd64/Packages.gz"
    ))?;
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
    Ok(packages)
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
