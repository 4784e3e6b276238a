//! From the TARGETs on a command line to derivations and objects.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rstore_builder::Builder;
use rstore_builder::site::Order;
use rstore_core::{DerivationHash, Member, ObjectId, Recipe, Store};
use rstore_derivations::{Graph, Origin, Recipes, evaluate};

use crate::error::{CommandError, Result};
use crate::output::{command_typed, say};
use crate::settings::context::Context;

pub struct Targets {
    pub graph: Graph,
    pub list: Vec<Target>,
    /// The flags that give these targets their options, where the command line has not.
    pub flags: Vec<String>,
    /// The other packages of the same recipe files, as a user would type them.
    labels: BTreeMap<DerivationHash, String>,
    /// Less their graphs, which are all in `graph`.
    files: BTreeMap<Origin, Recipes>,
    frozen: OnceLock<BTreeMap<Origin, ObjectId>>,
}

pub struct Target {
    pub typed: String,
    pub kind: TargetKind,
}

pub enum TargetKind {
    Package {
        drv: DerivationHash,
        origin: Origin,
        name: String,
    },
    Object(ObjectId),
}

/// The folder of `DIR` or `DIR#NAME`, where no folder means the current one.
pub fn folder(text: &str) -> Origin {
    Origin::Folder(PathBuf::from(if text.is_empty() { "." } else { text }))
}

/// The current folder if it has recipes, else the built-in ones.
pub fn nearest() -> Origin {
    match Path::new("rstore.star").exists() {
        true => folder("."),
        false => Origin::BuiltIn,
    }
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
                "note: {name}={chosen} overrules the default {default} of {}",
                recipes.file
            ));
        }
    }
}

impl Targets {
    pub fn resolve(context: &Context, store: &Store, typed: &[String]) -> Result<Self> {
        let mut files: BTreeMap<Origin, Recipes> = BTreeMap::new();
        let mut labels = BTreeMap::new();
        let mut list = Vec::new();
        for text in typed {
            let (origin, name) = match text.rsplit_once('#') {
                Some((dir, name)) => (folder(dir), name),
                None => (Origin::BuiltIn, text.as_str()),
            };
            let kind = if let Some(id) = object_named(store, text)? {
                TargetKind::Object(id)
            } else {
                let recipes = match files.entry(origin.clone()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(read_recipes(context, &origin)?),
                };
                let prefix = &text[..text.len() - name.len()];
                labels.extend(
                    recipes
                        .packages
                        .iter()
                        .map(|(name, drv)| (*drv, format!("{prefix}{name}"))),
                );
                let drv = recipes.package(name).map_err(|error| match origin {
                    Origin::BuiltIn if Path::new("rstore.star").exists() => {
                        CommandError::from(error)
                            .hint(format!("for a package of ./rstore.star, write .#{name}"))
                    }
                    _ => error.into(),
                })?;
                TargetKind::Package {
                    drv,
                    origin,
                    name: name.to_owned(),
                }
            };
            list.push(Target {
                typed: text.clone(),
                kind,
            });
        }
        let mut graph = Graph::default();
        files
            .values_mut()
            .for_each(|recipes| graph.absorb(std::mem::take(&mut recipes.graph)));
        Ok(Self {
            graph,
            list,
            flags: Vec::new(),
            labels,
            files,
            frozen: OnceLock::new(),
        })
    }

    /// What `apply` wants built.
    pub fn ordered(order: Order) -> Self {
        let (mut recipes, origin) = (order.recipes, Origin::Folder(order.folder.clone()));
        say_notes(&recipes);
        let typed = |name: &String| format!("{}#{name}", order.folder.display());
        let list = order.packages.into_iter().map(|(name, drv)| Target {
            typed: typed(&name),
            kind: TargetKind::Package {
                drv,
                origin: origin.clone(),
                name,
            },
        });
        let options = order.options.iter();
        let flags =
            options.flat_map(|(name, value)| ["--set".to_owned(), format!("{name}={value}")]);
        Self {
            graph: std::mem::take(&mut recipes.graph),
            list: list.collect(),
            flags: flags.collect(),
            labels: BTreeMap::from_iter(
                recipes
                    .packages
                    .iter()
                    .map(|(name, drv)| (*drv, typed(name))),
            ),
            files: [(origin, recipes)].into(),
            frozen: OnceLock::new(),
        }
    }

    /// A target's output as a member of a profile, with a copy of its recipes in the store.
    pub fn member(&self, store: &Store, target: &Target, output: ObjectId) -> Result<Member> {
        let mut member = Member::of(store, output, target.drv())?;
        if let TargetKind::Package { origin, name, .. } = &target.kind {
            member.recipe = Some(Recipe {
                object: self.frozen(store)?[origin].clone(),
                package: name.clone(),
            });
        }
        Ok(member)
    }

    /// This run's command line, for records.
    pub fn command_typed(&self) -> String {
        self.without_secrets(command_typed())
    }

    /// Less the options' values that the recipes use as passwords.
    pub fn without_secrets(&self, line: String) -> String {
        let files = self.files.values();
        files.fold(line, |line, recipes| recipes.without_secrets(&line))
    }

    /// Copies of the targets' recipes in the store, which no edit reaches. Ask before building,
    /// while their sources are as they were evaluated.
    pub fn freeze_all(&self, store: &Store) -> Result<Vec<ObjectId>> {
        Ok(self.frozen(store)?.values().cloned().collect())
    }

    fn frozen(&self, store: &Store) -> Result<&BTreeMap<Origin, ObjectId>> {
        if let Some(frozen) = self.frozen.get() {
            return Ok(frozen);
        }
        let freeze = |origin: &Origin| Ok((origin.clone(), self.freeze(store, origin)?));
        let frozen = self.files.keys().map(freeze).collect::<Result<_>>()?;
        Ok(self.frozen.get_or_init(|| frozen))
    }

    fn freeze(&self, store: &Store, origin: &Origin) -> Result<ObjectId> {
        let is_from_there = |other: &&Target| matches!(&other.kind, TargetKind::Package { origin: theirs, .. } if theirs == origin);
        let packages = self.list.iter().filter(is_from_there);
        let packages: Vec<DerivationHash> = packages.filter_map(Target::drv).collect();
        let recipes = &self.files[origin];
        if recipes.follows_rstore() {
            say(format!(
                "note: {} may build something else once rstore is upgraded, unless `rstore lock` pins its recipes",
                recipes.file
            ));
        }
        Ok(store.add_tree(&recipes.freeze(&self.graph, &packages)?)?)
    }

    /// For commands that look at one derivation.
    pub fn one_package(
        context: &Context,
        store: &Store,
        typed: &str,
    ) -> Result<(Self, DerivationHash)> {
        let targets = Self::resolve(context, store, &[typed.to_owned()])?;
        let drv = targets.derivations().pop().ok_or_else(|| {
            CommandError::wrong_request(format!(
                "{typed} is a store path, and this needs a package"
            ))
            .hint("give NAME or DIR#NAME, or use `rstore info`")
        })?;
        Ok((targets, drv))
    }

    pub fn derivations(&self) -> Vec<DerivationHash> {
        self.list.iter().filter_map(Target::drv).collect()
    }

    pub fn label(&self, drv: DerivationHash) -> Option<&str> {
        self.labels.get(&drv).map(String::as_str)
    }

    /// What each target has already been built into. Builds nothing.
    pub fn objects(&self, context: &Context, store: &Store) -> Result<Vec<ObjectId>> {
        let settings = context.settings();
        let plan =
            Builder::new(store, &self.graph, &settings, &|_| ()).plan(&self.derivations())?;
        let object_of = |target: &Target| match &target.kind {
            TargetKind::Object(id) => Ok(id.clone()),
            TargetKind::Package { drv, .. } => plan.steps[drv].output.clone().ok_or_else(|| {
                CommandError::failed(format!(
                    "{} has not been built with these options",
                    target.typed
                ))
                .hint(context.command_line(&["build", &target.typed]))
            }),
        };
        self.list.iter().map(object_of).collect()
    }
}

impl Target {
    pub fn drv(&self) -> Option<DerivationHash> {
        match self.kind {
            TargetKind::Package { drv, .. } => Some(drv),
            TargetKind::Object(_) => None,
        }
    }
}

/// The object that `text` means, unless it is a package's name.
fn object_named(store: &Store, text: &str) -> Result<Option<ObjectId>> {
    if text.contains('#') {
        return Ok(None);
    }
    let path = Path::new(text);
    let is_path = text.contains('/') || text == ".";
    // A link called `rocm` must not stand in for the recipe of that name.
    if (is_path || text.starts_with("result"))
        && let Some(id) = store.object_at(path)
    {
        return Ok(Some(id));
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match name.parse::<ObjectId>() {
        Ok(id) => Ok(Some(id)),
        Err(_) if is_path || text == "result" => Err(CommandError::wrong_request(format!(
            "{text} is not in the store at {}",
            store.layout().root().display()
        ))
        .hint(format!(
            "for a package of a recipe folder, write {text}#NAME; otherwise check --store"
        ))),
        Err(_) => Ok(None),
    }
}
