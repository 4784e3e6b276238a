use rstore_builder::site::{Contents, Inventory};
use rstore_core::StoreName;

use super::find::say_has_no_recipe;
use crate::args::target::{TargetKind, Targets};
use crate::error::Result;
use crate::output::print_json;
use crate::settings::context::Context;

/// Print what a package, a profile or a module is made from, as CycloneDX JSON. Nothing is built
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Args {
    target: Option<String>,
    /// This profile's current generation
    #[arg(short, long, value_name = "NAME")]
    profile: Option<StoreName>,
    /// This published version, or the default of NAME
    #[arg(long, value_name = "NAME/VERSION")]
    module: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let mut contents = Contents::new(&store);
    let (name, object, members) = if let Some(name) = args.profile {
        let current = store.profile(name.clone()).current()?;
        (name.to_string(), current.object, current.members)
    } else if let Some(typed) = args.module {
        let inventory = Inventory::of(&store)?;
        let found = inventory.module(&typed)?;
        let generation = found.of.generation.clone();
        (found.module.clone(), generation.object, generation.members)
    } else {
        let targets = Targets::resolve(context, &store, args.target.as_slice())?;
        match &targets.list[0].kind {
            TargetKind::Package { drv, .. } => {
                targets.graph.admit(&[*drv])?;
                return print_json(&targets.graph.bill_of_materials(*drv));
            }
            TargetKind::Object(id) => {
                let members = contents.members_of(id)?;
                let members = members.ok_or_else(|| rstore_core::Error::Missing(id.clone()))?;
                (id.name.to_string(), id.clone(), members)
            }
        }
    };
    let bill = contents.bill_of_materials(&name, &object, &members)?;
    contents.without_recipes.iter().for_each(say_has_no_recipe);
    print_json(&bill)
}
