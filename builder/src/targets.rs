//! From the TARGETs that a user names to derivations and objects.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;
use std::sync::OnceLock;

use rstore_core::{Advice, DerivationHash, Member, ObjectId, Recipe, Store};
use rstore_derivations::{Graph, Origin, Recipes};

use crate::error::{Error, Result};
use crate::event::Listener;
use crate::{Event, Plan, Planner, Settings};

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

impl Targets {
    /// `read` evaluates a recipe file, once for each that is named.
    pub fn resolve<E: From<Error>>(
        store: &Store,
        typed: &[String],
        read: impl Fn(&Origin) -> Result<Recipes, E>,
    ) -> Result<Self, E> {
        let mut files: BTreeMap<Origin, Recipes> = BTreeMap::new();
        let mut labels = BTreeMap::new();
        let mut list = Vec::new();
        for text in typed {
            let (origin, name) = match text.rsplit_once('#') {
                Some((dir, name)) => (Origin::folder(dir), name),
                None => (Origin::BuiltIn, text.as_str()),
            };
            let kind = if let Some(id) = object_named(store, text)? {
                TargetKind::Object(id)
            } else {
                let recipes = match files.entry(origin.clone()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(read(&origin)?),
                };
                let prefix = &text[..text.len() - name.len()];
                labels.extend(
                    recipes
                        .packages
                        .iter()
                        .map(|(name, drv)| (*drv, format!("{prefix}{name}"))),
                );
                let drv = recipes.package(name).map_err(|error| match origin {
                    Origin::BuiltIn if Origin::nearest() != origin => {
                        let own = format!("for a package of ./rstore.star, write .#{name}");
                        let hints = Vec::from_iter(error.hint().into_iter().chain([own]));
                        Error::wrong_request(error.to_string(), hints.join("\n"))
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

    /// Packages of one folder's recipes, which were evaluated with these `options`.
    pub(crate) fn of_folder(
        folder: &Path,
        mut recipes: Recipes,
        packages: Vec<(String, DerivationHash)>,
        options: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let origin = Origin::Folder(folder.to_owned());
        let typed = |name: &String| format!("{}#{name}", folder.display());
        let list = packages.into_iter().map(|(name, drv)| Target {
            typed: typed(&name),
            kind: TargetKind::Package {
                drv,
                origin: origin.clone(),
                name,
            },
        });
        let flags = options
            .into_iter()
            .flat_map(|(name, value)| ["--set".to_owned(), format!("{name}={value}")]);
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

    /// The names by which members can be built again, from the recipes that they keep.
    pub fn names_of(store: &Store, members: &[Member]) -> Vec<String> {
        let recipes = members.iter().filter_map(|member| member.recipe.as_ref());
        recipes
            .map(|it| format!("{}#{}", store.path(&it.object).display(), it.package))
            .collect()
    }

    /// For work on one derivation.
    pub fn package(&self) -> Result<DerivationHash> {
        let Target { typed, .. } = &self.list[0];
        self.list[0].drv().ok_or_else(|| {
            Error::wrong_request(
                format!("{typed} is a store path, and this needs a package"),
                "give NAME or DIR#NAME, or use `rstore info`",
            )
        })
    }

    /// A target's output as a member of a profile, with a copy of its recipes in the store.
    pub(crate) fn member(
        &self,
        store: &Store,
        target: &Target,
        output: ObjectId,
    ) -> Result<Member> {
        let mut member = Member::of(store, output, target.drv())?;
        if let TargetKind::Package { origin, name, .. } = &target.kind {
            member.recipe = Some(Recipe {
                object: self.frozen(store)?[origin].clone(),
                package: name.clone(),
            });
        }
        Ok(member)
    }

    /// Less the options' values that the recipes use as passwords.
    pub fn without_secrets(&self, line: String) -> String {
        let files = self.files.values();
        files.fold(line, |line, recipes| recipes.without_secrets(&line))
    }

    /// Copies of the targets' recipes in the store, which no edit reaches. Ask before building,
    /// while their sources are as they were evaluated.
    pub(crate) fn freeze_all(
        &self,
        store: &Store,
        listener: Listener<'_>,
    ) -> Result<Vec<ObjectId>> {
        for Recipes { file, .. } in self.files.values().filter(|it| it.follows_rstore()) {
            if self.frozen.get().is_none() {
                listener(Event::Note(&format!(
                    "{file} may build something else once rstore is upgraded, unless `rstore lock` pins its recipes"
                )));
            }
        }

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
        Ok(store
            .publisher()
            .add_tree(&recipes.freeze(&self.graph, &packages)?)?)
    }

    pub fn derivations(&self) -> Vec<DerivationHash> {
        self.list.iter().filter_map(Target::drv).collect()
    }

    pub fn label(&self, drv: DerivationHash) -> Option<&str> {
        self.labels.get(&drv).map(String::as_str)
    }

    /// What each target has already been built into. Builds nothing.
    pub fn objects(&self, store: &Store) -> Result<Vec<ObjectId>> {
        let (graph, settings) = (&self.graph, &Settings::default());
        let plan = Planner::new(store, graph, settings).plan(&self.derivations())?;
        let object_of = |target: &Target| {
            let typed = target.typed.clone();
            target.planned(&plan).ok_or(Error::NotBuilt { typed })
        };
        self.list.iter().map(object_of).collect()
    }
}

impl Target {
    /// Its object, if that is known without building.
    pub fn planned(&self, plan: &Plan) -> Option<ObjectId> {
        match &self.kind {
            TargetKind::Package { drv, .. } => plan.steps[drv].output.clone(),
            TargetKind::Object(id) => Some(id.clone()),
        }
    }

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
        Err(_) if is_path || text == "result" => Err(Error::wrong_request(
            format!(
                "{text} is not in the store at {}",
                store.layout().root().display()
            ),
            format!("for a package of a recipe folder, write {text}#NAME; otherwise check --store"),
        )),
        Err(_) => Ok(None),
    }
}
