//! What a deployed generation is made from, by the recipes and records that came with it.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use rstore_core::{Member, ObjectId, Store, StoreName};
use rstore_derivations::{Options, Origin, Recipes, evaluate};
use serde::Serialize;
use serde_json::{Value, json};

use super::Inventory;
use crate::error::Result;
use crate::version::is_of;
use crate::{TargetKind, Targets};

/// Reads generations, and evaluates each copy of recipes once.
pub struct Contents<'a> {
    store: &'a Store,
    recipes: BTreeMap<ObjectId, Recipes>,
    /// Members that had only records to go by, which may not reach to the bottom.
    pub without_recipes: BTreeSet<ObjectId>,
}

/// `NAME`, `NAME@VERSION`, a patch's name or `HASH-NAME`.
#[derive(Clone, Debug)]
pub struct Sought {
    name: String,
    version: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Found {
    pub name: String,
    pub version: Option<String>,
    /// It is in the closure. Otherwise it went into a build, as a patch or a static library does.
    pub at_run_time: bool,
}

/// Components and what each depends on, by `bom-ref`.
#[derive(Default)]
struct Bill(BTreeMap<String, (Value, Value)>);

fn property(name: &str, value: impl ToString) -> Value {
    json!({"name": format!("rstore:{name}"), "value": value.to_string()})
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

impl From<&str> for Sought {
    fn from(typed: &str) -> Self {
        let last = typed
            .trim_end_matches('/')
            .rsplit('/')
            .next()
            .unwrap_or(typed);
        let (name, version) = match last.split_once('@') {
            Some((name, version)) => (name, Some(version.to_owned())),
            None => (last, None),
        };
        let name = name.to_owned();
        Self { name, version }
    }
}

impl Sought {
    pub(super) fn matches(&self, name: &str, version: Option<&str>) -> bool {
        let stem = name.strip_suffix(".patch").or(name.strip_suffix(".diff"));
        let mut names = [name].into_iter().chain(stem);
        let is_of_version = |wanted: &String| version.is_some_and(|it| is_of(it, wanted));
        names.any(|it| it.eq_ignore_ascii_case(&self.name))
            && self.version.iter().all(is_of_version)
    }
}

impl<'a> Contents<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self {
            store,
            recipes: BTreeMap::new(),
            without_recipes: BTreeSet::new(),
        }
    }

    /// The bill of materials of a profile's current generation.
    pub fn of_profile(&mut self, name: StoreName) -> Result<Value> {
        let current = self.store.profile(name.clone()).current()?;
        self.bill_of_materials(name.as_str(), &current.object, &current.members)
    }

    /// Of `NAME/VERSION`, or of the default of `NAME`.
    pub fn of_module(&mut self, typed: &str) -> Result<Value> {
        let inventory = Inventory::of(self.store)?;
        let found = inventory.module(typed)?;
        let generation = &found.of.generation;
        self.bill_of_materials(&found.module, &generation.object, &generation.members)
    }

    pub fn of_target(&mut self, targets: &Targets) -> Result<Value> {
        match &targets.list[0].kind {
            TargetKind::Package { drv, .. } => {
                targets.graph.admit(&[*drv])?;
                Ok(targets.graph.bill_of_materials(*drv))
            }
            TargetKind::Object(id) => {
                let members = self
                    .members_of(id)?
                    .ok_or_else(|| rstore_core::Error::Missing(id.clone()))?;
                self.bill_of_materials(id.name.as_str(), id, &members)
            }
        }
    }

    /// Those of any generation that is this object, or else the member that it is.
    pub fn members_of(&self, object: &ObjectId) -> Result<Option<Vec<Member>>> {
        let mut member = None;
        for profile in self.store.profiles()? {
            for generation in profile.generations()?.into_iter().rev() {
                if generation.object == *object {
                    return Ok(Some(generation.members));
                }
                let mut members = generation.members.into_iter();
                member = member.or(members.find(|it| it.object == *object));
            }
        }
        if member.is_none() && self.store.contains(object) {
            member = Some(Member::of(self.store, object.clone(), None)?);
        }
        Ok(member.map(|member| vec![member]))
    }

    /// In CycloneDX 1.6. `object` is a generation of these members, or is the only one.
    pub fn bill_of_materials(
        &mut self,
        name: &str,
        object: &ObjectId,
        members: &[Member],
    ) -> Result<Value> {
        let (mut bill, mut tops) = (Bill::default(), Vec::new());
        for member in members {
            tops.push(self.add(member, &mut bill)?);
        }
        self.add_makers(object, &mut bill)?;
        let reference = format!("deployed:{object}");
        let top = json!({"type": "application", "bom-ref": reference, "name": name, "properties": [property("object", object)]});
        let dependencies = bill
            .0
            .iter()
            .map(|(key, (_, below))| json!({"ref": key, "dependsOn": below}));
        let dependencies = dependencies.chain([json!({"ref": reference, "dependsOn": tops})]);
        let mut components = Vec::from_iter(bill.0.values().map(|(component, _)| component));
        components.sort_by_key(|it| it["name"].as_str());
        let tool =
            json!({"type": "application", "name": "rstore", "version": env!("CARGO_PKG_VERSION")});
        Ok(json!({
            "bomFormat": "CycloneDX",
            "specVersion": "1.6",
            "metadata": {"component": top, "tools": {"components": [tool]}},
            "components": components,
            "dependencies": dependencies.collect::<Value>(),
        }))
    }

    pub fn find(
        &mut self,
        sought: &Sought,
        object: &ObjectId,
        members: &[Member],
    ) -> Result<BTreeSet<Found>> {
        if let Ok(id) = sought.name.parse::<ObjectId>() {
            let is_there = self.store.closure([object])?.contains(&id);
            return Ok(BTreeSet::from_iter(is_there.then(|| Found {
                name: id.to_string(),
                version: None,
                at_run_time: true,
            })));
        }
        let (bill, mut found) = (
            self.bill_of_materials("", object, members)?,
            BTreeSet::new(),
        );
        for outer in items(&bill["components"]) {
            let at_run_time = items(&outer["properties"]).any(|it| it["name"] == "rstore:deployed");
            // A conda environment holds packages.
            for component in items(&outer["components"]).chain([outer]) {
                let (name, version) = (text(&component["name"]), component["version"].as_str());
                found.extend(sought.matches(&name, version).then(|| Found {
                    name,
                    version: version.map(str::to_owned),
                    at_run_time,
                }));
            }
        }
        Ok(found)
    }

    /// Returns its `bom-ref`.
    fn add(&mut self, member: &Member, bill: &mut Bill) -> Result<String> {
        if let Some((recipe, drv)) = member.recipe.as_ref().zip(member.drv)
            && self.store.contains(&recipe.object)
        {
            let recipes = match self.recipes.entry(recipe.object.clone()) {
                Entry::Occupied(known) => Some(known.into_mut()),
                // On a host that lacks what they declare external, the records must do.
                Entry::Vacant(new) => {
                    let origin = Origin::Folder(self.store.path(&recipe.object));
                    evaluate(&origin, &Options::default())
                        .ok()
                        .map(|it| new.insert(it))
                }
            };
            if let Some(recipes) = recipes.filter(|it| it.graph.contains(drv)) {
                bill.absorb(&recipes.graph.bill_of_materials(drv));
                return Ok(drv.to_string());
            }
        }
        self.without_recipes.insert(member.object.clone());
        let key = member
            .drv
            .map_or(member.object.to_string(), |it| it.to_string());
        self.add_recorded(&key, &member.object, bill).map(|()| key)
    }

    /// A pull brings the records of the closure, which name their inputs and no more.
    fn add_recorded(&self, key: &str, object: &ObjectId, bill: &mut Bill) -> Result<()> {
        let mut waiting = vec![(key.to_owned(), object.clone())];
        while let Some((key, object)) = waiting.pop() {
            if bill.0.contains_key(&key) {
                continue;
            }
            let mut made = self.store.records().realisations(&object)?.into_values();
            let made = made.find(|it| it.drv.to_string() == key);
            let kind = if made.is_some() { "library" } else { "file" };
            let mut component = json!({"type": kind, "bom-ref": key, "name": object.name, "properties": [property("object", &object)]});
            let mut below = Vec::new();
            if let Some(made) = made {
                for field in ["version", "description"] {
                    if let Some(text) = made.meta.get(field) {
                        component[field] = json!(text);
                    }
                }
                let licence = made
                    .meta
                    .get("license")
                    .map(|it| json!({"license": {"name": it}}));
                component["licenses"] = licence.into_iter().collect();
                below.extend(
                    made.inputs
                        .into_iter()
                        .map(|(drv, id)| (drv.to_string(), id)),
                );
            } else if self.store.contains(&object) {
                // Such as a generation that was pulled, whose members are what it refers to.
                for id in self.store.object_record(&object)?.references {
                    let drv = self.store.records().realisations(&id)?.into_keys().next();
                    below.push((drv.map_or(id.to_string(), |it| it.to_string()), id));
                }
            }
            let keys = below.iter().map(|(key, _)| key.as_str()).collect();
            bill.0.insert(key, (component, keys));
            waiting.extend(below);
        }
        Ok(())
    }

    /// Says of each component in the closure which object it is, who built that, and its marks.
    fn add_makers(&self, top: &ObjectId, bill: &mut Bill) -> Result<()> {
        for id in self.store.closure([top])? {
            let mut facts = vec![property("deployed", &id)];
            facts.extend(
                self.store
                    .records()
                    .makers(&id)?
                    .iter()
                    .map(|it| property("built-by", it)),
            );
            facts.extend(
                self.store
                    .records()
                    .marks(&id)?
                    .iter()
                    .map(|it| property("mark", it.words())),
            );
            let drvs = self.store.records().realisations(&id)?.into_keys();
            let keys = BTreeSet::from_iter(drvs.map(|it| it.to_string()));
            let is_it = property("object", &id);
            for (key, (component, _)) in &mut bill.0 {
                let known = Vec::from_iter(items(&component["properties"]).cloned());
                if keys.contains(key) || known.contains(&is_it) {
                    component["properties"] = [known, facts.clone()].concat().into();
                }
            }
        }
        Ok(())
    }
}

impl Bill {
    fn absorb(&mut self, other: &Value) {
        let below = items(&other["dependencies"]).map(|it| (text(&it["ref"]), &it["dependsOn"]));
        let below: BTreeMap<String, &Value> = below.collect();
        for component in items(&other["components"]).chain([&other["metadata"]["component"]]) {
            let key = text(&component["bom-ref"]);
            (self.0).insert(key.clone(), (component.clone(), below[&key].clone()));
        }
    }
}
