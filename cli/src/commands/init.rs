use std::path::{Path, PathBuf};

use rstore_builder::init::{self, Vendor, Written};
use rstore_core::StoreName;
use serde_json::json;

use crate::error::Result;
use crate::output::{print, print_json, quoted, say};
use crate::settings::context::Context;

/// Write an rstore.star that builds the ROCm stack, for a site to change, and pin its recipes
#[derive(clap::Args)]
pub struct Args {
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Write the recipes that built this profile, with rstore's own as they then were
    #[arg(long, value_name = "NAME")]
    from_profile: Option<StoreName>,
    /// With --from-profile, this generation [default: the current one]
    #[arg(long, value_name = "N", requires = "from_profile")]
    generation: Option<u32>,
    /// Write a site.toml, with copies of the recipes, that declares the store's profiles and modules
    #[arg(long, conflicts_with_all = ["from_profile", "vendor"])]
    from_store: bool,
    /// Write a recipe that repacks AMD's own build of this version, such as 10.2.0
    #[arg(long, value_name = "VERSION", value_parser = release, conflicts_with = "from_profile")]
    vendor: Option<[u32; 3]>,
    /// With --vendor, take AMD's signed packages where it also has a tarball
    #[arg(long, requires = "vendor")]
    packages: bool,
}

fn release(text: &str) -> Result<[u32; 3], String> {
    let numbers = text.trim_start_matches("rocm-").split('.').map(str::parse);
    match numbers.collect::<Result<Vec<u32>, _>>().as_deref() {
        Ok(&[major, minor]) => Ok([major, minor, 0]),
        Ok(&[major, minor, patch]) => Ok([major, minor, patch]),
        _ => Err("give a ROCm version, such as 10.2.0 or 6.4.1".to_owned()),
    }
}

pub fn run(context: &Context, args: Args) -> Result {
    if args.from_store {
        return from_store(context, &args.dir);
    }
    if let Some(name) = args.from_profile {
        let copied = init::from_profile(&context.store()?, name, args.generation, &args.dir)?;
        for name in copied.without_recipes {
            say(format!(
                "note: {name} was installed by its path, so its recipe is not known"
            ));
        }
        if context.json {
            return print_json(&json!({"targets": copied.targets}));
        }
        say("next: give these to `rstore build` or `rstore profile install`");
        return copied.targets.iter().try_for_each(print);
    }
    let vendor = args.vendor.map(|release| Vendor {
        release,
        prefers_packages: args.packages,
    });
    let Written { file, has_gfx } = init::from_template(&args.dir, &context.options()?, vendor)?;
    if context.json {
        return print_json(&json!({"path": file.to_string_lossy()}));
    }
    let gfx = if has_gfx { "" } else { " --gfx LIST" };
    let dir = quoted(&args.dir.to_string_lossy());
    say("note: rstore.lock and rstore.pinned pin the recipes; keep them with rstore.star");
    if args.vendor.is_some() {
        say("note: this recipe has not been tried against AMD's own server");
        say(format!("next: rstore lock {dir}"));
    }
    say(format!("next: rstore build {dir}#rocm{gfx}"));
    print(file.display())
}

fn from_store(context: &Context, dir: &Path) -> Result {
    let adopted = rstore_builder::site::adopt(&context.existing_store()?, dir)?;
    adopted.notes.into_iter().for_each(crate::notes::note);
    if context.json {
        return print_json(&json!({"path": adopted.file.to_string_lossy()}));
    }
    let line = context.command_line(&["apply", &dir.to_string_lossy(), "--dry-run"]);
    say(format!("next: add any releases and [gc], and see `{line}`"));
    print(adopted.file.display())
}
