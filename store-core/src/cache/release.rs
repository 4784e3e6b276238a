//! Releases: signed and numbered records of exactly what a profile should hold.

use std::collections::BTreeMap;

use super::record::{Record, release_file};
use super::{Cache, SecretKey, Top};
use super::{Prefix, Release};
use crate::fs::read::read_json;
use crate::{Error, Result, Store, StoreName, now};

fn releases(records: Vec<Record>) -> impl Iterator<Item = Release> {
    records.into_iter().filter_map(|record| match record {
        Record::Release(release) => Some(*release),
        _ => None,
    })
}

impl Cache {
    /// Pushes all that a release needs, and then its record, in place of the last of its name.
    pub fn create_release(
        &self,
        store: &Store,
        name: StoreName,
        profile: StoreName,
        partitions: BTreeMap<String, Prefix>,
        key: &SecretKey,
    ) -> Result<Release> {
        let _alone = store.locks().lock(&format!("release {name}"), || ())?;
        let release = Release {
            sequence: 0,
            created: now(),
            default: store.profile(profile.clone()).current()?.into(),
            name,
            profile,
            partitions,
        };
        let members = release.prefixes().flat_map(|prefix| &prefix.members);
        let mut tops: Vec<Top> = members.map(|m| (m.object.clone(), m.drv)).collect();
        tops.extend(release.objects().into_iter().map(|id| (id, None)));
        self.push_then(store, &tops, key, |presence| {
            presence.confirm()?;
            self.write_release(store, release.clone(), key)
        })
    }

    /// Gives it the next number.
    fn write_release(
        &self,
        store: &Store,
        mut release: Release,
        key: &SecretKey,
    ) -> Result<Release> {
        // The store remembers too, since a cache may be emptied or put back to an older state.
        let memo = store.layout.published(&release.name);
        let own = self.read_records(&release_file(&release.name), &[key.public()]);
        // Another key's count is followed, so that keys can rotate. It is unverified, and so
        // must not be able to use up the numbers.
        let others = self.unverified_releases(&release.name)?.into_iter();
        let others = others.filter(|other| other.sequence <= u32::MAX.into());
        let earlier = releases(own.unwrap_or_default()).chain(others);
        let last = earlier.map(|it| it.sequence).max().max(read_json(&memo)?);
        release.sequence = last.unwrap_or(0).saturating_add(1);
        store.write_json(&memo, &release.sequence)?;
        self.write_record(&Record::Release(release.clone().into()), key)?;
        Ok(release)
    }

    /// The latest that a trusted key has signed.
    pub fn release(&self, name: &StoreName) -> Result<Option<Release>> {
        self.require()?;
        let records = self.read_records(&release_file(name), &self.trusted)?;
        Ok(releases(records).max_by_key(|release| release.sequence))
    }

    pub(super) fn unverified_releases(&self, name: &StoreName) -> Result<Vec<Release>> {
        Ok(releases(self.unverified_records(&release_file(name))?).collect())
    }

    /// By any key.
    pub fn has_release(&self, name: &StoreName) -> Result<bool> {
        Ok(self.exists()? && self.get(&release_file(name), 0..1)?.is_some())
    }

    /// Gives up a release's objects to the next collection.
    pub fn remove_release(&self, name: &StoreName) -> Result<()> {
        self.require()?;
        let file = release_file(name);
        if self.get(&file, 0..1)?.is_none() {
            return Err(Error::NotThere {
                problem: format!("{} has no release {name}", self.name),
                hint: "check its name".to_owned(),
            });
        }
        self.remove(&file)
    }
}
