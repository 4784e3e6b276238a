//! Starting a folder of recipes: from a template, or from those that a profile keeps.

mod vendor;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rstore_core::{ObjectId, Recipe, Store, StoreName, disk};
use rstore_derivations::{Options, Origin, Project, ROCM, evaluate};
use serde_json::json;

use crate::error::{Error, Result};
pub use vendor::Vendor;

const TEMPLATE: &str = include_str!("stack.star");

pub struct Written {
    pub file: PathBuf,
    /// Its defaults name the GPU targets.
    pub has_gfx: bool,
}

#[derive(Default)]
pub struct Copied {
    /// Each as `DIR#NAME`.
    pub targets: Vec<String>,
    /// Members that were installed by their paths.
    pub without_recipes: Vec<StoreName>,
}

fn new_file(dir: &Path) -> Result<PathBuf> {
    let file = dir.join("rstore.star");
    match file.symlink_metadata() {
        Ok(_) => Err(Error::wrong_request(
            format!("{} already exists", file.display()),
            "edit it, or name another folder",
        )),
        Err(_) => Ok(file),
    }
}

/// `options` become the file's defaults. With `vendor`, it repacks that build of AMD's.
pub fn from_template(dir: &Path, options: &Options, vendor: Option<Vendor>) -> Result<Written> {
    let file = new_file(dir)?;
    let recipes = evaluate(&Origin::BuiltIn, options)?;
    let chosen = recipes
        .options
        .iter()
        .filter(|(name, value)| *name == "gfx" || recipes.defaults[*name] != **value);
    let is_for_sources = |name: &&String| !["gfx", "host_gcc"].contains(&name.as_str());
    let for_sources = chosen.clone().map(|(name, _)| name).find(is_for_sources);
    if let (Some(_), Some(name)) = (vendor, for_sources) {
        return Err(Error::wrong_request(
            format!("vendor packages have no option {name:?}"),
            "with --vendor, give only --gfx and --set host_gcc=",
        ));
    }
    let defaults: String = chosen
        .map(|(name, value)| format!(", {name} = {}", json!(value.to_string())))
        .collect();
    let option = |name: &str| recipes.options[name].to_string();
    let text = match vendor {
        Some(vendor) => vendor.recipe(&option("gfx"), &option("host_gcc"))?,
        None => TEMPLATE.replace(", CHOSEN", &defaults),
    };
    disk::create_folders(dir, 0o755)?;
    // Before rstore.star, so that an init which was stopped can be run again.
    let mut project = Project::open(&Origin::Folder(dir.to_owned()))?;
    if !project.is_pinned(ROCM) {
        project.pin_built_in()?;
        project.save()?;
    }
    disk::write_atomically(&file, text.as_bytes())?;
    Ok(Written {
        file,
        has_gfx: !option("gfx").is_empty(),
    })
}

/// Members that came from different recipes or options get a folder each.
pub fn from_profile(
    store: &Store,
    name: StoreName,
    generation: Option<u32>,
    dir: &Path,
) -> Result<Copied> {
    new_file(dir)?;
    let (profile, mut copied) = (store.profile(name), Copied::default());
    let generation = generation.map_or_else(|| profile.current(), |it| profile.generation(it))?;
    let mut by_recipes: BTreeMap<&ObjectId, Vec<(&StoreName, &str)>> = BTreeMap::new();
    for member in &generation.members {
        match &member.recipe {
            Some(Recipe { object, package }) => by_recipes
                .entry(object)
                .or_default()
                .push((&member.name, package)),
            None => copied.without_recipes.push(member.name.clone()),
        }
    }
    if by_recipes.is_empty() {
        return Err(Error::failed(
            "the profile holds no recipe",
            "install packages as NAME or DIR#NAME",
        ));
    }
    for (recipes, packages) in &by_recipes {
        let folder = match by_recipes.len() {
            1 => dir.to_owned(),
            _ => dir.join(packages[0].0.as_str()),
        };
        store.roots().hold_usable(recipes)?;
        disk::copy_tree(&store.path(recipes), &folder, |mode| mode & 0o555 | 0o200)?;
        let targets = packages
            .iter()
            .map(|(_, package)| format!("{}#{package}", folder.display()));
        copied.targets.extend(targets);
    }
    Ok(copied)
}
