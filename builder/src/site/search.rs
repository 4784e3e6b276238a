//! Which modules, profiles and nodes have a package, a version or a patch.

use std::collections::{BTreeMap, BTreeSet};

use rstore_core::{Member, ObjectId, Store};
use serde::Serialize;

use super::contents::{Contents, Found, Sought};
use super::inventory::Inventory;
use crate::error::Result;
use crate::fleet::{Access, Survey};

#[derive(Default, Serialize)]
pub struct Findings {
    pub modules: Vec<Hit>,
    /// By their current generations.
    pub profiles: Vec<Hit>,
    pub nodes: Vec<Hit>,
    /// Nodes that may have it too.
    pub unknown: Vec<Unknown>,
    /// Members of which only the closure and its direct inputs were searched.
    pub without_recipes: BTreeSet<ObjectId>,
}

#[derive(Serialize)]
pub struct Hit {
    pub name: String,
    pub profile: String,
    pub found: BTreeSet<Found>,
}

#[derive(Serialize)]
pub struct Unknown {
    pub node: String,
    pub why: String,
}

/// With `nodes`, they are asked which generations they are at, and those are searched here.
pub fn search(store: &Store, sought: &Sought, nodes: Option<&Access>) -> Result<Findings> {
    let (inventory, mut findings) = (Inventory::of(store)?, Findings::default());
    let (mut contents, mut known) = (Contents::new(store), BTreeMap::new());
    let mut hit = |name: &str, profile: &str, object: &ObjectId, members: &[Member]| {
        if !known.contains_key(object) {
            known.insert(object.clone(), contents.find(sought, object, members)?);
        }
        let found: &BTreeSet<Found> = &known[object];
        Ok::<_, crate::Error>((!found.is_empty()).then(|| Hit {
            name: name.to_owned(),
            profile: profile.to_owned(),
            found: found.clone(),
        }))
    };
    for it in &inventory.modules {
        let (profile, of) = (it.of.profile.as_str(), &it.of.generation);
        (findings.modules).extend(hit(&it.module, profile, &of.object, &of.members)?);
    }
    for it in &inventory.profiles {
        let (profile, of) = (it.current.profile.as_str(), &it.current.generation);
        (findings.profiles).extend(hit(profile, profile, &of.object, &of.members)?);
    }
    let everything = Survey {
        release: None,
        profile: None,
        verify: false,
    };
    let status = nodes.map(|access| everything.status(access)).transpose()?;
    let mut generations = BTreeMap::new();
    let silent = status.iter().flat_map(|it| it.silent());
    findings.unknown.extend(silent.map(|(node, why)| Unknown {
        node: node.to_owned(),
        why: why.to_owned(),
    }));
    for place in status.into_iter().flat_map(|status| status.places) {
        let Some(object) = &place.object else {
            continue;
        };
        if !generations.contains_key(object) {
            generations.insert(object.clone(), Contents::new(store).members_of(object)?);
        }
        match &generations[object] {
            Some(members) => {
                findings
                    .nodes
                    .extend(hit(&place.node, place.profile.as_str(), object, members)?)
            }
            None => findings.unknown.push(Unknown {
                node: place.node,
                why: format!("it is at {object}, which this store never had"),
            }),
        }
    }
    findings.without_recipes = contents.without_recipes;
    Ok(findings)
}
