//! Replacing a bad build record, in a store, in its cache, and in the stores that took it.
//!
//! A replacement is kept apart from the record, so that it outlasts a push of the old one, and so
//! that an rstore which knows of none still reads the record.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use super::record::{REPLACEMENTS, Record, build_file};
use super::record::{Replacement, Replacements};
use super::{Cache, SecretKey};
use crate::Records;
use crate::fs::read::read_json;
use crate::{BuildKey, ObjectId, Result, Store};

fn merge_into(all: &mut Replacements, key: BuildKey, new: Replacement) {
    let merged = all.remove(&key).into_iter().fold(new, Replacement::merged);
    all.insert(key, merged);
}

fn merged(records: Vec<Record>) -> Replacements {
    let mut all = Replacements::new();
    for record in records {
        if let Record::Replacements(each) = record {
            (each.into_iter()).for_each(|(key, new)| merge_into(&mut all, key, new));
        }
    }
    all
}

impl Records<'_> {
    fn replacement_file(&self, key: BuildKey) -> PathBuf {
        self.store.layout.replacements().join(key.to_string())
    }

    fn replacement(&self, key: BuildKey) -> Result<Option<Replacement>> {
        read_json(&self.replacement_file(key))
    }

    /// Whether this is what the last build from nothing made.
    pub(super) fn vouches_for(&self, key: BuildKey, output: &ObjectId) -> Result<bool> {
        Ok(self
            .replacement(key)?
            .is_some_and(|it| it.output == *output))
    }

    /// Records the output of a build from nothing, in place of any other. A push then does the
    /// same in a cache.
    pub fn replace_build(&self, key: BuildKey, output: &ObjectId) -> Result<()> {
        let known = self.replacement(key)?;
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let new = Replacement {
            made: now.max(known.as_ref().map_or(0, |it| it.made.saturating_add(1))),
            output: output.clone(),
            replaced: BTreeSet::new(),
        };
        let new = known.into_iter().fold(new, Replacement::merged);
        self.store.write_json(
            &self.replacement_file(key),
            &new.replacing(self.built(key)?),
        )?;
        self.set_build(key, output)
    }
}

impl Cache {
    /// By the word of the trusted keys. A store that needs nothing else of the cache must not
    /// fail for want of it, and the next run asks again.
    pub(super) fn replacements(&self) -> &Replacements {
        self.replacements.get_or_init(|| {
            let records = self.trusted_records(REPLACEMENTS, &self.trusted);
            let failed = |error: &_| self.tell(format!("cannot look for replaced builds: {error}"));
            merged(records.inspect_err(failed).unwrap_or_default())
        })
    }

    /// With what the store knows, unless it knows all. So each is followed once: if its output is
    /// not to be had, what the store builds in its place lasts.
    fn news_for(&self, store: &Store, key: BuildKey) -> Result<Option<Replacement>> {
        let Some(theirs) = self.replacements().get(&key) else {
            return Ok(None);
        };
        let known = store.records().replacement(key)?;
        let all = known
            .iter()
            .cloned()
            .fold(theirs.clone(), Replacement::merged);
        Ok(Some(all).filter(|all| known.as_ref() != Some(all)))
    }

    /// What `correct` would make of the store's record.
    pub fn corrected(&self, store: &Store, key: BuildKey, output: ObjectId) -> Result<ObjectId> {
        let news = self.news_for(store, key)?;
        Ok(news.iter().fold(output, |output, it| it.correct(output)))
    }

    /// Changes the store's records that name an output which was replaced. Returns the old and the
    /// new output of each. Objects and profiles stay as they are.
    pub fn correct(&self, store: &Store) -> Result<Vec<(ObjectId, ObjectId)>> {
        let mut changed = Vec::new();
        for key in self.replacements().keys() {
            let (Some(old), Some(all)) =
                (store.records().built(*key)?, self.news_for(store, *key)?)
            else {
                continue;
            };
            if all.replaced.contains(&old) {
                store.records().set_build(*key, &all.output)?;
                changed.push((old, all.output.clone()));
            }
            store.write_json(&store.records().replacement_file(*key), &all)?;
        }
        Ok(changed)
    }

    /// Sends the store's replacements of these builds. Returns the builds whose records may be
    /// sent, and whether each is a replacement.
    pub(super) fn push_replacements(
        &self,
        store: &Store,
        builds: BTreeSet<(BuildKey, ObjectId)>,
        signer: &SecretKey,
    ) -> Result<BTreeMap<BuildKey, (ObjectId, bool)>> {
        let sent = merged(self.trusted_records(REPLACEMENTS, &[signer.public()])?);
        // Another key's word is unverified. It can keep a record back, but is never signed.
        let any = merged(self.unverified_records(REPLACEMENTS).unwrap_or_default());
        let (mut own, mut sendable) = (sent.clone(), BTreeMap::new());
        for (key, output) in builds {
            let mut local = store.records().replacement(key)?;
            if let Some(ours) = local.take_if(|it| it.output == output) {
                let records = self
                    .unverified_records(&build_file(key))
                    .unwrap_or_default();
                let ours = ours.replacing(records.into_iter().filter_map(Record::output));
                if !ours.replaced.is_empty() || own.contains_key(&key) {
                    merge_into(&mut own, key, ours);
                }
            }
            let known = [any.get(&key), own.get(&key), local.as_ref()];
            let latest = known
                .into_iter()
                .flatten()
                .cloned()
                .reduce(Replacement::merged);
            match latest {
                // A third output is of use only where the replacement cannot be had.
                Some(latest)
                    if latest.output != output
                        && (latest.replaced.contains(&output) || self.has(&latest.output)?) =>
                {
                    self.tell(format!(
                        "{output} has been replaced by {}, so its build record is not sent",
                        latest.output
                    ));
                }
                latest => {
                    let replaces = latest.is_some_and(|it| it.output == output);
                    sendable.insert(key, (output, replaces));
                }
            }
        }
        if own != sent {
            self.write_record(&Record::Replacements(own), signer)?;
        }
        Ok(sendable)
    }
}
