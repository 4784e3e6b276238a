//! Reading a command's TARGETs with its options.

use std::collections::BTreeSet;

use rstore_builder::Targets;
use rstore_core::{ObjectId, Store};
use rstore_derivations::{Origin, Recipes, evaluate};

use crate::error::Result;
use crate::output::say;
use crate::settings::context::Context;

pub fn resolve(context: &Context, store: &Store, typed: &[String]) -> Result<Targets> {
    Targets::resolve(store, typed, |origin| read_recipes(context, origin))
}

/// What each has already been built into.
pub fn built(context: &Context, store: &Store, typed: &[String]) -> Result<Vec<ObjectId>> {
    let objects = resolve(context, store, typed)?.objects(store);
    objects.map_err(|error| context.explain(error))
}

pub fn read_recipes(context: &Context, origin: &Origin) -> Result<Recipes> {
    let recipes = evaluate(origin, &context.options()?)?;
    say_notes(&recipes);
    Ok(recipes)
}

pub fn say_notes(recipes: &Recipes) {
    let packages = recipes.packages.values();
    let warnings = packages.filter_map(|drv| recipes.graph[*drv].meta.get("warning"));
    for warning in BTreeSet::from_iter(warnings) {
        say(format!("warning: {warning}"));
    }
    for (name, default) in &recipes.defaults {
        let chosen = &recipes.options[name];
        if chosen != default && !default.to_string().is_empty() {
            say(format!(
                "note: {name}={chosen} overrules the default, {name}={default}, of {}",
                recipes.file
            ));
        }
    }
}
