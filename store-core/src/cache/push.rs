//! Writing closures to a cache. Each file is written after all that it names.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;

use super::Top;
use super::listing::Listing;
use super::pack::LEVEL;
use super::presence::{Presence, Role};
use super::record::{Offer, Record, object_file, pack_file, pushed_file};
use super::{Cache, FORMAT, SecretKey, VERSION};
use crate::id::hash::Digest;
use crate::records::marks::KEY as MARKS;
use crate::{DerivationHash, IoContext, Maker, ObjectId, Realisation, Result, Store, cbor};

/// Whether what is sent says who built it.
#[derive(Clone, Copy)]
pub(super) enum Makers {
    Named,
    /// So that the same objects give the same bytes, whoever built them.
    LeftOut,
}

impl Cache {
    /// Sends the objects' closures and parts, and the build and check records of all below them.
    pub fn push(&self, store: &Store, tops: &[Top], key: &SecretKey) -> Result<()> {
        self.push_then(store, tops, key, |_| Ok(()))
    }

    /// No collection comes between the push and `finish`.
    pub(super) fn push_then<T>(
        &self,
        store: &Store,
        tops: &[Top],
        key: &SecretKey,
        finish: impl Fn(&Presence<'_>) -> Result<T>,
    ) -> Result<T> {
        self.prepare(store, tops)?;
        let with_parts = [tops, &parts_at_hand(store, tops)?].concat();
        self.in_role(&Role::push(key), |presence| {
            self.send(store, &with_parts, key, Makers::Named)?;
            for (id, _) in tops {
                self.put(&pushed_file(id), Vec::new())?;
            }
            finish(presence)
        })
    }

    /// Makes the cache, unless there is nothing fit to send.
    pub(super) fn prepare(&self, store: &Store, tops: &[Top]) -> Result<()> {
        tops.iter()
            .try_for_each(|(id, _)| store.roots().hold_usable(id))?;
        if !self.exists()? {
            self.put(FORMAT, format!("version = {VERSION}\n").into_bytes())?;
        }
        Ok(())
    }

    /// Returns what an archive of these needs to say.
    pub(super) fn send(
        &self,
        store: &Store,
        tops: &[Top],
        key: &SecretKey,
        makers: Makers,
    ) -> Result<Record> {
        let mut made = realisations_below(store, tops)?;
        for (id, made) in made.values_mut() {
            match makers {
                Makers::Named => store.records().name_maker(id, made)?,
                Makers::LeftOut => drop(made.meta.remove(Maker::KEY)),
            }
        }
        let ids: Vec<ObjectId> = tops.iter().map(|(id, _)| id.clone()).collect();
        for id in store.referrers_first(store.closure(&ids)?).iter().rev() {
            let own = made.values().filter(|(output, _)| output == id);
            self.push_object(store, id, own.map(|(_, made)| made.clone()).collect(), key)?;
        }
        let builds = made.values().map(|(id, made)| (made.key, id.clone()));
        let builds = self.push_replacements(store, builds.collect(), key)?;
        let checked = made.values().filter(|(_, made)| !made.checks.is_empty());
        let checks: BTreeMap<Vec<_>, _> = checked
            .map(|(id, made)| (made.checks.values().copied().collect(), id.clone()))
            .collect();
        builds.par_iter().try_for_each(|(build, (id, replaces))| {
            let record = Record::Build {
                key: *build,
                output: id.clone(),
            };
            self.place_record(&record, key, *replaces)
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
        realisations: Vec<Realisation>,
        key: &SecretKey,
    ) -> Result<()> {
        // Only this key's word is built on. What is damaged is simply written again.
        let own = [key.public()];
        if let Ok(Some(mut offer)) = self.offer(id, &own)
            && self.has_packs_of(&offer)?
        {
            // An earlier rstore may have sent a key with recipes or a source.
            if offer.realisations.is_empty() {
                store.publisher().require_no_key(id, Some(&key.digits()))?;
            }
            for made in realisations {
                let mut known = offer.realisations.iter_mut();
                match known.find(|known| known.drv == made.drv) {
                    None => offer.realisations.push(made),
                    // Only a build from nothing takes a mark away.
                    Some(known)
                        if made.meta.contains_key(MARKS)
                            || !known.meta.contains_key(MARKS)
                            || store.records().vouches_for(made.key, id)? =>
                    {
                        *known = made
                    }
                    Some(_) => {}
                }
            }
            return self.write_record(&Record::Object(offer), key);
        }
        store.verifier().require_sound(id)?;
        store.publisher().require_no_key(id, Some(&key.digits()))?;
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
        Listing::admit(listing.len() as u64).map_err(|why| self.refuse(&object_file(id), why))?;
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

/// A store that has only pulled a library, or has collected its inputs, has none of its parts.
fn parts_at_hand(store: &Store, tops: &[Top]) -> Result<Vec<Top>> {
    let mut parts = Vec::new();
    for (_, made) in realisations_below(store, tops)?.values() {
        for (drv, id) in made.parts() {
            if store.roots().hold(id)? && store.records().is_usable(id)? {
                parts.push((id.clone(), Some(drv)));
            }
        }
    }
    Ok(parts)
}

fn realisations_below(
    store: &Store,
    tops: &[Top],
) -> Result<BTreeMap<(DerivationHash, ObjectId), (ObjectId, Realisation)>> {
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
        for (drv, made) in store.records().realisations(&id)? {
            if wanted.is_none_or(|wanted| wanted == drv) {
                waiting.extend(made.inputs.iter().map(|(drv, id)| (id.clone(), Some(*drv))));
                found.insert((drv, id.clone()), (id.clone(), made));
            }
        }
    }
    Ok(found)
}
