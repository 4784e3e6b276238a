//! From a profile's table to what must be built for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rstore_core::{
    DerivationHash, GivenOptions, Member, ObjectId, Recipe, Store, StoreName, holds_credentials,
};
use rstore_derivations::{Options, Origin, Recipes, evaluate};

use super::file::ProfileTable;
use super::state::{Part, is_engines};
use crate::error::Result;
use crate::{Planner, Settings, Targets, Task};

type NamedTask = (StoreName, Task);

/// The packages that one profile takes from one recipe folder.
pub struct Order {
    pub folder: PathBuf,
    /// As the file gives them. `gfx` is one.
    pub options: BTreeMap<String, String>,
    pub recipes: Recipes,
    pub packages: Vec<(String, DerivationHash)>,
}

/// All that one profile is to hold.
pub(super) struct Orders {
    pub orders: Vec<Order>,
    /// Members that are named as objects, and have no recipe.
    objects: BTreeSet<ObjectId>,
    pub options: GivenOptions,
}

/// An order whose recipes are in the store, where no edit reaches them.
pub(super) struct Frozen {
    order: Order,
    recipes: ObjectId,
}

impl From<Order> for Targets {
    fn from(order: Order) -> Self {
        Self::of_folder(&order.folder, order.recipes, order.packages, order.options)
    }
}

impl Order {
    fn derivations(&self) -> Vec<DerivationHash> {
        self.packages.iter().map(|(_, drv)| *drv).collect()
    }

    fn part(&self, drv: DerivationHash, object: Option<ObjectId>) -> Part {
        let derivation = &self.recipes.graph[drv];
        let mut meta = derivation.meta.clone();
        meta.retain(|key, _| !is_engines(key));
        Part {
            name: derivation.name.clone(),
            object,
            drv: Some(drv),
            meta,
        }
    }
}

impl Orders {
    pub fn of(table: &ProfileTable, top: &Path) -> Result<Self> {
        let mut names: BTreeMap<PathBuf, BTreeSet<&str>> = BTreeMap::new();
        let mut objects = BTreeSet::new();
        for package in &table.packages {
            let (folder, name) = package.rsplit_once('#').unwrap_or(("", package));
            match package.parse() {
                Ok(id) => drop(objects.insert(id)),
                Err(_) => {
                    let folder = top.join(folder).components().collect();
                    names.entry(folder).or_default().insert(name);
                }
            }
        }
        let set = table
            .set
            .iter()
            .map(|(name, it)| (name.clone(), it.0.clone()));
        let gfx = table.gfx.iter().map(|it| ("gfx".to_owned(), it.0.clone()));
        let set: BTreeMap<String, String> = set.chain(gfx).collect();
        let options = Options {
            set: set.clone(),
            ..Options::default()
        };
        let mut orders = Vec::new();
        for (folder, names) in names {
            let recipes = evaluate(&Origin::Folder(folder.clone()), &options)?;
            let package = |name: &str| Ok((name.to_owned(), recipes.package(name)?));
            orders.push(Order {
                packages: names.into_iter().map(package).collect::<Result<_>>()?,
                options: set.clone(),
                folder,
                recipes,
            });
        }
        // Everyone may read a generation's record.
        let is_public = |value: &String| {
            !holds_credentials(value)
                && orders
                    .iter()
                    .all(|it| it.recipes.without_secrets(value) == *value)
        };
        let options = set
            .into_iter()
            .map(|(name, it)| (name, Some(it).filter(is_public)));
        Ok(Self {
            options: options.collect(),
            orders,
            objects,
        })
    }

    /// The parts as far as they are known, and the work that they need. Writes nothing.
    pub fn forecast(
        &self,
        store: &Store,
        settings: &Settings,
    ) -> Result<(BTreeSet<Part>, Vec<NamedTask>)> {
        let (mut parts, mut work) = (BTreeSet::new(), Vec::new());
        for id in &self.objects {
            if !store.contains(id) {
                return Err(rstore_core::Error::Missing(id.clone()).into());
            }
            parts.insert(Part {
                name: id.name.clone(),
                object: Some(id.clone()),
                drv: None,
                meta: BTreeMap::new(),
            });
        }
        for order in &self.orders {
            let (graph, tops) = (&order.recipes.graph, order.derivations());
            let planner = Planner::new(store, graph, settings);
            let plan = planner.plan(&tops)?;
            parts.extend(
                tops.iter()
                    .map(|it| order.part(*it, plan.steps[it].output.clone())),
            );
            let tasks = planner.tasks(&plan).into_iter();
            work.extend(tasks.map(|task| (graph[task.drv].name.clone(), task)));
        }
        // As in a generation, where two derivations that give one object are one member.
        let mut seen = BTreeSet::new();
        parts.retain(|part| part.object.clone().is_none_or(|id| seen.insert(id)));
        Ok((parts, work))
    }

    /// Returns the members that need no building too.
    pub fn freeze(self, store: &Store) -> Result<(Vec<Member>, Vec<Frozen>)> {
        let members = self
            .objects
            .into_iter()
            .map(|id| Member::of(store, id, None));
        let freeze = |order: Order| {
            let tree = order
                .recipes
                .freeze(&order.recipes.graph, &order.derivations())?;
            let recipes = store.publisher().add_tree(&tree)?;
            Ok(Frozen { order, recipes })
        };
        Ok((
            members.collect::<Result<_, _>>()?,
            self.orders.into_iter().map(freeze).collect::<Result<_>>()?,
        ))
    }
}

impl Frozen {
    /// `build` returns the objects in the order of the packages.
    pub fn members<E: From<crate::Error>>(
        self,
        store: &Store,
        build: &mut impl FnMut(Order) -> Result<Vec<ObjectId>, E>,
    ) -> Result<Vec<Member>, E> {
        let packages = self.order.packages.iter();
        let packages = packages.map(|(name, drv)| (name.clone(), self.order.part(*drv, None)));
        let packages = Vec::from_iter(packages);
        let mut members = Vec::new();
        for ((package, part), object) in packages.into_iter().zip(build(self.order)?) {
            let mut member = Member::of(store, object, part.drv).map_err(crate::Error::from)?;
            // The store has the `meta` of whichever recipe last asked for this derivation.
            member.meta.retain(|key, _| is_engines(key));
            member.meta.extend(part.meta);
            member.recipe = Some(Recipe {
                object: self.recipes.clone(),
                package,
            });
            members.push(member);
        }
        Ok(members)
    }
}
