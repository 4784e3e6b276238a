//! A copy of all that an evaluation read, which gives the same derivations in any later rstore.
//!
//! It is an ordinary recipe folder with one more folder in it, which holds the options, the
//! built-in recipes, and whatever was read from outside.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use rstore_core::{ContentHash, DerivationHash, IoContext, MemoryTree, StoreName, TreePath, disk};

use crate::recipe_file::{BUILT_IN, RecipeFile};
use crate::source::add_built_in;
use crate::{Derivation, Error, Graph, Kind, Options, Origin, Recipes};

pub(crate) const FROZEN: &str = "rstore.frozen";
const BUILT_INS: &str = "rstore.frozen/rocm";
const OPTIONS: &str = "rstore.frozen/options.toml";
const ENGINE: &str = "rstore.frozen/engine";

const ONLY_BUILT_INS: &[u8] =
    br#"load("@rocm//rstore.star", _defaults = "defaults", _packages = "packages")

defaults = _defaults
packages = _packages
"#;

/// What `@rocm//` means to these recipes.
pub(crate) fn built_ins_of(origin: &Origin) -> Origin {
    match origin {
        Origin::Folder(top) if top.join(BUILT_INS).is_dir() => Origin::Folder(top.join(BUILT_INS)),
        _ => Origin::BuiltIn,
    }
}

pub(crate) fn is_of_first_engine(top: &Path) -> bool {
    top.join(FROZEN).exists() && !top.join(ENGINE).exists()
}

/// The options that stand in for the defaults of these recipes.
pub(crate) fn options_of(origin: &Origin) -> Result<Options, Error> {
    let mut options = Options::default();
    if let Origin::Folder(top) = origin {
        let file = top.join(OPTIONS);
        let text = disk::if_present(std::fs::read_to_string(&file)).doing("read", &file)?;
        options.set = toml::from_str(&text.unwrap_or_default())
            .map_err(|error| Error::Recipe(format!("{}: {error}", file.display())))?;
    }
    Ok(options)
}

/// Stands for a source that a copy left out, and stops any plan that needs it.
pub(crate) fn omitted(file: &RecipeFile) -> Option<Derivation> {
    let Origin::Folder(top) = &file.origin else {
        return None;
    };
    (top.join(FROZEN).exists() && !file.on_disk()?.exists()).then(|| {
        let name = StoreName::lossy(&file.path.to_string_lossy());
        let reason = format!("the profile that these recipes came from did not need {file}");
        Derivation::refused(name, reason, "copy it there")
    })
}

/// Where a file lies in the copy of its recipes.
pub(crate) fn place_of(file: &RecipeFile) -> PathBuf {
    if !file.is_outside() {
        return file.path.clone();
    }
    let folder = ContentHash::of(&file.path.as_os_str().as_encoded_bytes()).to_string();
    Path::new(FROZEN).join(folder)
}

impl Recipes {
    /// Holds only the sources that `packages` need, since others may be private. `graph` is
    /// these recipes' own, or one that has absorbed it.
    pub fn freeze(&self, graph: &Graph, packages: &[DerivationHash]) -> Result<MemoryTree, Error> {
        let mut tree = MemoryTree::new("recipes".parse()?);
        let chosen = self
            .options
            .iter()
            .map(|(name, value)| (name, value.to_string()));
        let chosen = toml::to_string(&chosen.collect::<BTreeMap<_, _>>()).expect("it is all text");
        tree.add_file(TreePath::new(OPTIONS)?, chosen.into_bytes().into(), false);
        if !matches!(&self.origin, Origin::Folder(top) if is_of_first_engine(top)) {
            tree.add_file(TreePath::new(ENGINE)?, b"2\n".into(), false);
        }
        if self.origin == Origin::BuiltIn {
            tree.add_file(TreePath::new("rstore.star")?, ONLY_BUILT_INS.into(), false);
        }
        if self
            .read
            .iter()
            .any(|(file, _)| file.origin == Origin::BuiltIn)
        {
            for entry in BUILT_IN.entries() {
                add_built_in(&mut tree, entry, Path::new(""), Path::new(BUILT_INS))?;
            }
        }
        // Sources last: one may hold a recipe file, and its mode is then part of a hash.
        let mut read: Vec<_> = self
            .read
            .iter()
            .filter(|(file, _)| file.origin != Origin::BuiltIn)
            .collect();
        let needed: HashSet<DerivationHash> = graph.in_order(packages).into_iter().collect();
        read.retain(|(_, source)| source.is_none_or(|drv| needed.contains(&drv)));
        read.sort_by_key(|(file, source)| (source.is_some(), &file.path));
        for (file, source) in read {
            let top = if file.origin == self.origin {
                ""
            } else {
                BUILT_INS
            };
            let place = Path::new(top).join(place_of(file));
            match source.map(|drv| &graph[drv].kind) {
                Some(Kind::Source(source)) => source.graft(&mut tree, &place)?,
                // A lock that no installed package needs may be missing.
                _ => {
                    if let Some(text) =
                        disk::if_present(file.read()).doing("read", file.to_string())?
                    {
                        tree.add_file(
                            TreePath::new(place)?,
                            text.into_owned().into_bytes().into(),
                            false,
                        );
                    }
                }
            }
        }
        Ok(tree)
    }
}
