//! Writing closures to a cache. Each file is written after all that it names.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;

use super::listing::Listing;
use super::pack::LEVEL;
use super::signed::{Offer, Record, pack_file};
use super::{Cache, FORMAT, SecretKey, VERSION};
use crate::hash::Digest;
use crate::{DerivationHash, IoContext, ObjectId, Realisation, Result, Store, cbor};

/// An object to push, as the output of one derivation or else of all that it has served.
pub type Top = (ObjectId, Option<DerivationHash>);

impl Cache {
    /// Sends the objects' closures, and the build and check records of all below them.
    pub fn push(&self, store: &Store, tops: &[Top], key: &SecretKey) -> Result<()> {
        self.push_with_contents(store, tops, key).map(drop)
    }

    pub(super) fn push_with_contents(
        &self,
        store: &Store,
        tops: &[Top],
        key: &SecretKey,
    ) -> Result<Record> {
        tops.iter().try_for_each(|(id, _)| store.hold_usable(id))?;
        if !self.exists()? {
            self.put(FORMAT, format!("version = {VERSION}\n").into_bytes())?;
        }
        let made = realisations_below(store, tops)?;
        let ids: Vec<ObjectId> = tops.iter().map(|(id, _)| id.clone()).collect();
        for id in store.referrers_first(store.closure(&ids)?).iter().rev() {
            let own = made.values().filter(|(output, _)| output == id);
            self.push_object(store, id, own.map(|(_, made)| made.clone()).collect(), key)?;
        }
        let builds: BTreeMap<_, _> = made
            .values()
            .map(|(id, made)| (made.key, id.clone()))
            .collect();
        let checked = made.values().filter(|(_, made)| !made.checks.is_empty());
        let checks: BTreeMap<Vec<_>, _> = checked
            .map(|(id, made)| (made.checks.values().copied().collect(), id.clone()))
            .collect();
        builds.par_iter().try_for_each(|(build, id)| {
            self.write_record(
                &Record::Build {
                    key: *build,
                    output: id.clone(),
                },
                key,
            )
        })?;
        checks.par_iter().try_for_each(|(keys, _)| {
            self.write_record(&Record::Checks { keys: keys.clone() }, key)
        })?;
        Ok(Record::Contents {
            tops: ids,
            builds: builds.into_keys().collect(),
            checks: checks.into_iter().collect(),
        })
    }

    /// Whether no pack has been lost or cut short.
    fn has_packs_of(&self, offer: &Offer) -> Result<bool> {
        let mut ends: HashMap<Digest, u64> = HashMap::new();
        for chunk in Listing::of(offer).into_iter().flat_map(|it| it.chunks) {
            let end = ends.entry(chunk.pack).or_insert(1);
            *end = chunk.offset.saturating_add(chunk.packed_size).max(*end);
        }
        for (pack, end) in ends {
            let last = self.get(&pack_file(pack), end - 1..end)?;
            if last.is_none_or(|byte| byte.is_empty()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn push_object(
        &self,
        store: &Store,
        id: &ObjectId,
        mut realisations: Vec<Realisation>,
        key: &SecretKey,
    ) -> Result<()> {
        // Only this key's word is built on. What is damaged is simply written again.
        let own = [key.public()];
        if let Ok(Some(mut offer)) = self.offer(id, &own)
            && self.has_packs_of(&offer)?
        {
            // An earlier rstore may have sent a key with recipes or a source.
            if offer.realisations.is_empty() {
                store.require_no_key(id, Some(&key.digits()))?;
            }
            realisations
                .retain(|made| offer.realisations.iter().all(|known| known.drv != made.drv));
            offer.realisations.extend(realisations);
            return self.write_record(&Record::Object(offer), key);
        }
        store.require_sound(id)?;
        store.require_no_key(id, Some(&key.digits()))?;
        // The last object of this name is likely to share chunks with this one.
        let latest = format!("latest/{}", id.name);
        let earlier = self
            .get(&latest, 0..256)?
            .and_then(|text| String::from_utf8(text).ok()?.parse().ok());
        let earlier = earlier.and_then(|earlier| self.offer(&earlier, &own).ok()?);
        let earlier = earlier.filter(|offer| self.has_packs_of(offer).unwrap_or(false));
        let earlier = earlier.and_then(|offer| Listing::of(&offer).ok());
        let known = earlier.into_iter().flat_map(|listing| listing.chunks);
        let manifest = store.manifest(id)?;
        let listing = cbor::encode(&Listing {
            chunks: self.send_chunks(store, id, &manifest, known.collect())?,
            manifest,
        });
        let offer = Offer {
            object: store.object_record(id)?,
            realisations,
            listing: zstd::bulk::compress(&listing, LEVEL).doing("compress", store.path(id))?,
            listing_size: listing.len() as u64,
        };
        self.write_record(&Record::Object(Box::new(offer)), key)?;
        self.put(&latest, id.to_string().into_bytes())
    }
}

fn realisations_below(
    store: &Store,
    tops: &[Top],
) -> Result<BTreeMap<DerivationHash, (ObjectId, Realisation)>> {
    let mut found = BTreeMap::new();
    let (mut waiting, mut seen) = (tops.to_vec(), BTreeSet::new());
    while let Some((id, wanted)) = waiting.pop() {
        if !seen.insert((id.clone(), wanted)) {
            continue;
        }
        if wanted.is_none() {
            // A profile has no derivation, but its members have.
            waiting.extend(
                store
                    .object_record(&id)?
                    .references
                    .into_iter()
                    .map(|below| (below, None)),
            );
        }
        for (drv, made) in store.realisations(&id)? {
            if wanted.is_none_or(|wanted| wanted == drv) {
                waiting.extend(made.inputs.iter().map(|(drv, id)| (id.clone(), Some(*drv))));
                found.insert(drv, (id.clone(), made));
            }
        }
    }
    Ok(found)
}
