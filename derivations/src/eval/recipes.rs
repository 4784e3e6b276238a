//! What an evaluation gives, and what it read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rstore_core::{Address, DerivationHash};

use super::options::OptionValue;
use super::recipe_file::RecipeFile;
use crate::{
    Error, GfxSet, Graph, LockRequest, Origin, Project, ROCM, RepositoryRequest, Upstream,
};

/// What a recipe file offers, for one choice of options.
#[derive(Debug)]
pub struct Recipes {
    /// How to name the file to a user.
    pub file: String,
    pub project: Project,
    pub graph: Graph,
    pub packages: BTreeMap<String, DerivationHash>,
    pub defaults: BTreeMap<String, OptionValue>,
    pub options: BTreeMap<String, OptionValue>,
    /// The names of those that it uses.
    pub collections: BTreeSet<String>,
    pub locks: BTreeSet<LockRequest>,
    pub repository_locks: BTreeMap<PathBuf, RepositoryRequest>,
    /// Downloads and revisions whose hashes are left to `rstore.lock`.
    pub unhashed: Vec<Upstream>,
    /// The folder's code and locks, as they were read.
    pub(crate) texts: BTreeMap<RecipeFile, String>,
    /// The folder's files that became sources.
    pub(crate) sources: Vec<(RecipeFile, DerivationHash)>,
    pub(crate) urls: Vec<Address>,
}

impl Recipes {
    pub(crate) fn empty(project: &Project) -> Self {
        Self {
            file: project.name_of(&RecipeFile::top(&project.origin)),
            project: project.clone(),
            graph: Graph::default(),
            packages: BTreeMap::new(),
            defaults: BTreeMap::new(),
            options: BTreeMap::new(),
            collections: BTreeSet::new(),
            locks: BTreeSet::new(),
            repository_locks: BTreeMap::new(),
            unhashed: Vec::new(),
            texts: BTreeMap::new(),
            sources: Vec::new(),
            urls: Vec::new(),
        }
    }

    pub fn package(&self, name: &str) -> Result<DerivationHash, Error> {
        self.packages.get(name).copied().ok_or_else(|| {
            let unknown = Error::Unknown {
                file: self.file.clone(),
                kind: "package",
                name: name.to_owned(),
                known: self.packages.keys().cloned().collect(),
            };
            match self.meant_by(name) {
                Some(hint) => Error::advised(unknown, hint),
                None => unknown,
            }
        })
    }

    /// A hint for a word that is no mistyped package: an option, a gfx target, or something that a package holds.
    fn meant_by(&self, word: &str) -> Option<String> {
        if word.contains('=') {
            return Some(format!("for an option, write --set {word}"));
        }
        if word.parse::<GfxSet>().is_ok_and(|it| !it.is_empty()) {
            return Some("--gfx takes one list with commas, as in --gfx gfx90a,gfx942".to_owned());
        }
        let holders = self.packages.iter().filter_map(|(name, drv)| {
            let about = self.graph[*drv].meta.get("description")?;
            let mut words = about.split([' ', ',', ':']);
            words
                .any(|it| it.eq_ignore_ascii_case(word))
                .then(|| format!("\n  {name}: {about}"))
        });
        let holders = String::from_iter(holders);
        (!holders.is_empty()).then(|| format!("these speak of it:{holders}"))
    }

    /// Whether this is a folder that another rstore may make other derivations of.
    pub fn follows_rstore(&self) -> bool {
        let project = &self.project;
        project.origin != Origin::BuiltIn
            && self.collections.contains(ROCM)
            && !project.is_pinned(ROCM)
            && !project.has_frozen_rocm()
    }
}
