use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rstore_core::{Member, ObjectId, Recipe, Store, StoreName, disk};
use rstore_derivations::{Origin, Project, ROCM, Recipes};
use serde_json::json;

use crate::error::{CommandError, Result};
use crate::output::{joined, print, print_json, quoted, say};
use crate::settings::context::Context;

const TEMPLATE: &str = include_str!("init.star");
const VENDOR_TEMPLATE: &str = include_str!("init_vendor.star");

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
    /// Write a recipe that repacks AMD's own packages of this version, such as 6.4.1
    #[arg(long, value_name = "VERSION", value_parser = release, conflicts_with = "from_profile")]
    vendor: Option<[u32; 3]>,
}

fn release(text: &str) -> Result<[u32; 3], String> {
    let numbers = text.trim_start_matches("rocm-").split('.').map(str::parse);
    match numbers.collect::<Result<Vec<u32>, _>>().as_deref() {
        Ok(&[major, minor]) => Ok([major, minor, 0]),
        Ok(&[major, minor, patch]) => Ok([major, minor, patch]),
        _ => Err("give a ROCm version, such as 6.4.1".to_owned()),
    }
}

fn vendor_recipe(release: [u32; 3], recipes: &Recipes) -> String {
    let version = joined(release, ".");
    let option = |name: &str| json!(recipes.options[name].to_string()).to_string();
    VENDOR_TEMPLATE
        .replace("FULL_VERSION", &version)
        // AMD's folder for 6.4.0 is 6.4.
        .replace(
            "SHORT_VERSION",
            version.strip_suffix(".0").unwrap_or(&version),
        )
        .replace("CHOSEN_GFX", &option("gfx"))
        .replace("CHOSEN_GCC", &option("host_gcc"))
}

pub fn run(context: &Context, args: Args) -> Result {
    if args.from_store {
        return from_store(context, &args.dir);
    }
    let file = args.dir.join("rstore.star");
    if file.symlink_metadata().is_ok() {
        return Err(
            CommandError::wrong_request(format!("{} already exists", file.display()))
                .hint("edit it, or name another folder"),
        );
    }
    if let Some(name) = args.from_profile {
        let store = context.store()?;
        let profile = store.profile(name);
        let generation = args
            .generation
            .map_or_else(|| profile.current(), |n| profile.generation(n))?;
        return from_members(context, &store, &generation.members, &args.dir);
    }
    // The options given become the file's defaults, once the built-in recipes accept them.
    let recipes = rstore_derivations::evaluate(&Origin::BuiltIn, &context.options()?)?;
    let chosen = recipes
        .options
        .iter()
        .filter(|(name, value)| *name == "gfx" || recipes.defaults[*name] != **value);
    let is_for_sources = |name: &&String| !["gfx", "host_gcc"].contains(&name.as_str());
    let for_sources = chosen.clone().map(|(name, _)| name).find(is_for_sources);
    if let (Some(_), Some(name)) = (args.vendor, for_sources) {
        return Err(CommandError::wrong_request(format!(
            "vendor packages have no option {name:?}"
        ))
        .hint("with --vendor, give only --gfx and --set host_gcc="));
    }
    let defaults: String = chosen
        .map(|(name, value)| format!(", {name} = {}", json!(value.to_string())))
        .collect();
    disk::create_folders(&args.dir, 0o755)?;
    let text = match args.vendor {
        Some(release) => vendor_recipe(release, &recipes),
        None => TEMPLATE.replace(", CHOSEN", &defaults),
    };
    // Before rstore.star, so that an init which was stopped can be run again.
    let mut project = Project::open(&Origin::Folder(args.dir.clone()))?;
    if !project.is_pinned(ROCM) {
        project.pin_built_in()?;
        project.save()?;
    }
    disk::write_atomically(&file, text.as_bytes())?;
    if context.json {
        return print_json(&json!({"path": file.to_string_lossy()}));
    }
    let gfx = if recipes.options["gfx"].to_string().is_empty() {
        " --gfx LIST"
    } else {
        ""
    };
    let dir = quoted(&args.dir.to_string_lossy());
    say("note: rstore.lock and rstore.pinned pin the recipes; keep them with rstore.star");
    if args.vendor.is_some() {
        say("note: this list of packages has not been tried against AMD's own repository");
        say(format!("next: rstore lock {dir}"));
    }
    say(format!("next: rstore build {dir}#rocm{gfx}"));
    print(file.display())
}

fn from_store(context: &Context, dir: &Path) -> Result {
    let adopted = rstore_builder::site::adopt(&context.existing_store()?, dir)?;
    adopted
        .notes
        .into_iter()
        .for_each(crate::args::caches::note);
    if context.json {
        return print_json(&json!({"path": adopted.file.to_string_lossy()}));
    }
    let line = context.command_line(&["apply", &dir.to_string_lossy(), "--dry-run"]);
    say(format!("next: add any releases and [gc], and see `{line}`"));
    print(adopted.file.display())
}

/// Members that came from different recipes or options get a folder each.
fn from_members(context: &Context, store: &Store, members: &[Member], dir: &Path) -> Result {
    let mut by_recipes: BTreeMap<&ObjectId, Vec<(&StoreName, &str)>> = BTreeMap::new();
    for member in members {
        match &member.recipe {
            Some(Recipe { object, package }) => by_recipes
                .entry(object)
                .or_default()
                .push((&member.name, package)),
            None => say(format!(
                "note: {} was installed by its path, so its recipe is not known",
                member.name
            )),
        }
    }
    if by_recipes.is_empty() {
        return Err(CommandError::failed("the profile holds no recipe")
            .hint("install packages as NAME or DIR#NAME"));
    }
    let mut targets = Vec::new();
    for (recipes, packages) in &by_recipes {
        let folder = match by_recipes.len() {
            1 => dir.to_owned(),
            _ => dir.join(packages[0].0.as_str()),
        };
        store.hold_usable(recipes)?;
        disk::copy_tree(&store.path(recipes), &folder, |mode| mode & 0o555 | 0o200)?;
        targets.extend(
            packages
                .iter()
                .map(|(_, package)| format!("{}#{package}", folder.display())),
        );
    }
    if context.json {
        return print_json(&json!({"targets": targets}));
    }
    say("next: give these to `rstore build` or `rstore profile install`");
    targets.iter().try_for_each(print)
}
