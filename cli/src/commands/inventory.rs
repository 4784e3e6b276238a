use rstore_builder::site::{self, Deployed, Inventory, ListedObject};
use serde_json::json;

use crate::error::Result;
use crate::output::{joined, print, print_json, print_table, size};
use crate::settings::context::Context;

/// List the store's profiles and published modules
#[derive(clap::Args)]
pub struct Args {
    /// Also list every object, with who built it, where, and its marks
    #[arg(long)]
    objects: bool,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.existing_store()?;
    let inventory = Inventory::of(&store)?;
    let objects = args.objects.then(|| site::objects(&store)).transpose()?;
    if context.json {
        let mut document = json!(inventory);
        if let Some(objects) = objects {
            document["objects"] = json!(objects);
        }
        return print_json(&document);
    }
    print("Profiles")?;
    print_table(inventory.profiles.iter().map(|it| {
        let kept = format!(
            "generation {} of {}",
            it.current.number,
            joined(&it.generations, ",")
        );
        row(&it.current.profile.to_string(), kept, &it.current)
    }))?;
    print("\nModules")?;
    print_table(inventory.modules.iter().map(|it| {
        let mark = match (it.default, it.retired) {
            (true, _) => " (default)",
            (_, true) => " (retired)",
            _ => "",
        };
        let origin = format!("{} {}", it.of.profile, it.of.number);
        row(&format!("{}{mark}", it.module), origin, &it.of)
    }))?;
    objects.map_or(Ok(()), |objects| print_objects(&objects))
}

fn row(name: &str, about: String, of: &Deployed) -> [String; 4] {
    [
        format!("  {name}"),
        about,
        joined(&of.gfx, ","),
        joined(&of.packages, ", "),
    ]
}

fn print_objects(objects: &[ListedObject]) -> Result {
    print("\nObjects")?;
    print_table(objects.iter().map(|it| {
        [
            format!("  {}", it.object),
            it.version.clone().unwrap_or_default(),
            joined(&it.gfx, ","),
            size(it.size),
            joined(&it.made_by, ", "),
            joined(it.marks.iter().map(|mark| mark.words()), ", "),
        ]
    }))
}
