//! Publishing a profile as a release, and finding the latest one.

use std::collections::BTreeMap;

use rstore_core::cache::{Cache, Prefix, Release, SecretKey};
use rstore_core::{Address, Store, StoreName};

use crate::error::{Error, Result};
use crate::{open_cache, slurm};

/// A release to be made of profiles' current generations.
pub struct Publication {
    pub name: StoreName,
    /// For nodes in none of `partitions`.
    pub profile: StoreName,
    /// The profile of each partition that has its own.
    pub partitions: BTreeMap<String, StoreName>,
    pub cache: Address,
    pub key: SecretKey,
}

/// A release, and the cache that has it.
pub struct Offered {
    pub release: Release,
    pub cache: Cache,
}

impl Publication {
    /// Pushes it and gives it the next number, even if nothing has changed.
    pub fn publish(&self, store: &Store, notes: fn(String)) -> Result<Release> {
        let (_, partitions) = self.prefixes(store)?;
        // A release may be made where there is no Slurm, or for another cluster.
        if !partitions.is_empty()
            && let Ok(nodes) = slurm::nodes(None)
        {
            let has_nodes = |name: &String| nodes.iter().any(|it| it.partitions.contains(name));
            for name in partitions.keys().filter(|name| !has_nodes(name)) {
                notes(format!("this cluster has no partition {name}"));
            }
        }
        let (name, profile) = (self.name.clone(), self.profile.clone());
        let cache = open_cache(&self.cache, Vec::new(), notes)?;
        Ok(cache.create_release(store, name, profile, partitions, &self.key)?)
    }

    /// Whether nodes would get anything else than they do from the cache now. It writes nothing.
    pub fn would_change(&self, store: &Store, notes: fn(String)) -> Result<bool> {
        use rstore_core::Error::{NotThere, Refused};
        let (default, partitions) = self.prefixes(store)?;
        let cache = open_cache(&self.cache, vec![self.key.public()], notes)?;
        let last = match cache.release(&self.name) {
            Ok(Some(last)) => last,
            // There is no cache yet, or this key has not signed what it has.
            Ok(None) | Err(NotThere { .. } | Refused { .. }) => return Ok(true),
            Err(error) => return Err(error.into()),
        };
        Ok((&last.profile, last.default, last.partitions) != (&self.profile, default, partitions))
    }

    fn prefixes(&self, store: &Store) -> Result<(Prefix, BTreeMap<String, Prefix>)> {
        let prefix = |name: &StoreName| -> Result<Prefix> {
            let generation = store.profile(name.clone()).current()?;
            if generation.members.is_empty() {
                let problem = format!("the profile {name} is empty");
                return Err(Error::wrong_request(
                    problem,
                    "install something in it, or check its name",
                ));
            }
            Ok(generation.into())
        };
        let mapped = self.partitions.iter();
        let mapped = mapped.map(|(partition, name)| Ok((partition.clone(), prefix(name)?)));
        Ok((prefix(&self.profile)?, mapped.collect::<Result<_>>()?))
    }
}

impl Offered {
    /// The latest release of this name, from the first cache that has it.
    pub fn latest(caches: Vec<Cache>, name: &StoreName) -> Result<Self> {
        let mut found = Vec::new();
        // Of equals the last wins.
        for cache in caches.into_iter().rev() {
            found.extend(cache.release(name)?.map(|release| Self { release, cache }));
        }
        let latest = found.into_iter().max_by_key(|it| it.release.sequence);
        latest.ok_or_else(|| {
            let problem = format!("no cache has a release {name}");
            Error::wrong_request(
                problem,
                "pass --from CACHE; `rstore release create` makes one",
            )
        })
    }
}

#[test]
fn a_publication_would_change_something_until_the_cache_has_just_that() {
    use rstore_core::{Member, MemoryTree, disk};

    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let store = Store::open(&path("store")).unwrap();
    let install = |profile: &str, package: &str| {
        let object = store
            .publisher()
            .add_tree(&MemoryTree::new(package.parse().unwrap()))
            .unwrap();
        let members = vec![Member::of(&store, object, None).unwrap()];
        store
            .lock_profile(profile.parse().unwrap())
            .unwrap()
            .install(members, &Default::default(), "")
            .unwrap();
    };
    let key = |name: &str| {
        SecretKey::generate(
            name.parse().unwrap(),
            &path(name),
            &path(&format!("{name}.public")),
        )
        .unwrap()
    };
    let mut publication = Publication {
        name: "stable".parse().unwrap(),
        profile: "rocm".parse().unwrap(),
        partitions: BTreeMap::new(),
        cache: Address::from(path("cache").to_str().unwrap()),
        key: key("old"),
    };
    let publishes = |publication: &Publication, sequence: u64| {
        assert!(publication.would_change(&store, drop).unwrap());
        assert_eq!(
            publication.publish(&store, drop).unwrap().sequence,
            sequence
        );
        assert!(!publication.would_change(&store, drop).unwrap());
    };
    install("rocm", "one");
    assert!(publication.would_change(&store, drop).unwrap() && !path("cache").exists());
    publishes(&publication, 1);
    install("rocm", "two");
    publishes(&publication, 2);
    publication.key = key("new");
    publishes(&publication, 3);
    // Not published, which would ask this machine's Slurm for the partition.
    publication
        .partitions
        .insert("gpu".to_owned(), publication.profile.clone());
    assert!(publication.would_change(&store, drop).unwrap());
    disk::remove_tree(folder.path()).unwrap();
}
