use rstore_builder::site::Contents;
use rstore_core::StoreName;

use crate::args::target;
use crate::error::Result;
use crate::notes::say_has_no_recipe;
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
    let bill = match (args.profile, args.module) {
        (Some(name), _) => contents.of_profile(name)?,
        (_, Some(typed)) => contents.of_module(&typed)?,
        _ => contents.of_target(&target::resolve(context, &store, args.target.as_slice())?)?,
    };
    contents.without_recipes.iter().for_each(say_has_no_recipe);
    print_json(&bill)
}
