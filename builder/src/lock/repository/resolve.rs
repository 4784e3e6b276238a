//! Choosing packages and all that they need. A choice is never taken back: the release
//! that is asked for comes first, and a pin settles any other case.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fmt;

use rstore_derivations::{LockedPackage, RepositoryLock, RepositoryRequest, did_you_mean};

use super::{Need, Package};
use crate::error::AnyError;
use crate::version::is_of;

type Chosen<'a> = BTreeMap<&'a str, &'a Package>;

struct Resolver<'a> {
    /// By each name that they have or provide.
    offers: HashMap<&'a str, Vec<&'a Package>>,
    host: &'a [String],
    version: &'a str,
    locked: HashSet<&'a str>,
}

impl Need {
    /// Reads `NAME` or `NAME=VERSION`.
    fn typed(text: &str) -> Self {
        let (name, version) = text.split_once('=').unzip();
        Self {
            name: name.unwrap_or(text).trim().to_owned(),
            bound: version.map(|version| ("=", version.trim().to_owned())),
        }
    }

    fn is_met_by(&self, package: &Package) -> bool {
        let own = (package.name == self.name).then_some(Some(&package.version));
        let provided = package
            .provides
            .iter()
            .filter(|(name, _)| *name == self.name);
        let mut versions = provided.map(|(_, version)| version.as_ref()).chain(own);
        versions.any(|version| match (&self.bound, version) {
            (Some((allowed, bound)), Some(version)) => {
                allowed.contains(match (package.compare)(version, bound) {
                    Ordering::Less => '<',
                    Ordering::Equal => '=',
                    Ordering::Greater => '>',
                })
            }
            _ => true,
        })
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.bound
            .iter()
            .try_for_each(|(sign, version)| write!(f, " {sign} {version}"))
    }
}

fn without_epoch(version: &str) -> &str {
    version.rsplit(':').next().unwrap_or(version)
}

impl<'a> Resolver<'a> {
    fn offers(&self, need: &Need) -> impl Iterator<Item = &'a Package> {
        self.offers
            .get(need.name.as_str())
            .into_iter()
            .flatten()
            .copied()
    }

    /// A real name before a provided one, then as locked, then the earlier repository, then the
    /// release's own version, then the newest.
    fn best(&self, need: &Need) -> Option<&'a Package> {
        let rank = |it: &'a Package| {
            (
                it.name != need.name,
                !self.locked.contains(&*it.file),
                it.repository,
                !is_of(without_epoch(&it.version), self.version),
                &it.name,
            )
        };
        let fit = self.offers(need).filter(|it| need.is_met_by(it));
        fit.min_by(|a, b| {
            rank(a)
                .cmp(&rank(b))
                .then_with(|| (a.compare)(&b.version, &a.version))
        })
    }

    /// `chosen`, with `wanted` and all below it.
    fn close(&self, mut chosen: Chosen<'a>, wanted: &[Need]) -> Result<Chosen<'a>, String> {
        let wanted = wanted
            .iter()
            .map(|need| ("the recipe", std::slice::from_ref(need)));
        let mut waiting: VecDeque<(&str, &[Need])> = wanted.collect();
        // Several packages may provide a library, and one of them may yet be needed by name.
        let mut provided: VecDeque<(&str, &[Need])> = VecDeque::new();
        while let Some((who, choices)) = waiting.pop_front().or_else(|| provided.pop_front()) {
            let offers = || {
                choices
                    .iter()
                    .flat_map(|need| self.offers(need).map(move |it| (need, it)))
            };
            let is_settled = |(need, offer): (&Need, &Package)| {
                let taken = chosen.get(offer.name.as_str());
                self.host.contains(&offer.name) || taken.is_some_and(|it| need.is_met_by(it))
            };
            // What no repository has is the host's, such as glibc.
            if offers().next().is_none() || offers().any(is_settled) {
                continue;
            }
            let need = &choices[0];
            let best = choices.iter().find_map(|need| self.best(need));
            let best = best
                .ok_or_else(|| format!("{who} needs {need}, and no repository has that version"))?;
            if let Some(other) = chosen.insert(&best.name, best) {
                let Package { name, version, .. } = other;
                return Err(format!(
                    "{who} needs {need}, but {name} {version} is chosen; pin one as \"NAME=VERSION\""
                ));
            }
            let is_named = |need: &Need| self.offers(need).any(|it| it.name == need.name);
            for needs in &best.needs {
                match needs.iter().any(is_named) {
                    true => waiting.push_back((&best.name, needs)),
                    false => provided.push_back((&best.name, needs)),
                }
            }
        }
        Ok(chosen)
    }
}

pub(super) fn lock(
    packages: &[Package],
    request: &RepositoryRequest,
    earlier: &RepositoryLock,
) -> Result<RepositoryLock, AnyError> {
    let mut resolver = Resolver {
        offers: HashMap::new(),
        host: &request.host_packages,
        version: &request.version,
        locked: earlier.packages.iter().map(|it| it.file.as_str()).collect(),
    };
    for package in packages {
        let provided = package.provides.iter().map(|(name, _)| name);
        for name in provided.chain([&package.name]) {
            resolver.offers.entry(name).or_default().push(package);
        }
    }
    let is_offered = |need: &Need| resolver.offers(need).next().is_some();
    let wanted: Vec<Need> = request.names.iter().map(|name| Need::typed(name)).collect();
    let unknown: Vec<String> = (wanted.iter().filter(|need| !is_offered(need)))
        .map(|Need { name, .. }| {
            let hint = did_you_mean(name, packages.iter().map(|it| it.name.as_str()));
            let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
            format!("no repository has a package {name:?}{hint}")
        })
        .collect();
    if !unknown.is_empty() {
        return Err(unknown.join("\n  ").into());
    }
    let common = resolver.close(Chosen::new(), &wanted)?;

    let mut files: BTreeMap<&str, (&Package, Vec<String>)> = BTreeMap::new();
    files.extend(
        common
            .values()
            .map(|it| (it.file.as_str(), (*it, Vec::new()))),
    );
    let mut unmatched: Vec<Option<&String>> = request.per_gfx.iter().map(Some).collect();
    for (processor, names) in request.kernel_packages() {
        let wanted: Vec<Need> = names.iter().map(|name| Need::typed(name)).collect();
        for (pattern, need) in unmatched.iter_mut().zip(&wanted) {
            pattern.take_if(|_| is_offered(need));
        }
        for (name, package) in resolver.close(common.clone(), &wanted)? {
            if !common.contains_key(name) {
                let (_, gfx) = files.entry(&package.file).or_insert((package, Vec::new()));
                gfx.push(processor.to_owned());
            }
        }
    }
    if let Some(pattern) = unmatched.into_iter().flatten().next() {
        return Err(format!("no repository has a package {pattern:?} for any processor").into());
    }
    let locked = files.into_iter().map(|(file, (package, gfx))| {
        let sha256 = package.sha256.as_ref();
        Ok(LockedPackage {
            repository: package.repository,
            file: file.to_owned(),
            sha256: sha256
                .ok_or(format!("{file} is listed without a SHA-256"))?
                .parse()?,
            gfx,
        })
    });
    Ok(RepositoryLock {
        version: RepositoryLock::VERSION,
        request: request.hash(),
        packages: locked.collect::<Result<_, AnyError>>()?,
    })
}
