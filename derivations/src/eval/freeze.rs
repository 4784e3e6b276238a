//! A copy of all that an evaluation read, which gives the same derivations in any later rstore.
//!
//! It is an ordinary recipe folder with one more folder in it, which holds the options, the
//! built-in recipes unless a lock pins them, and whatever was read from outside.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use rstore_core::{Address, DerivationHash, MemoryTree, TreePath};

use super::recipe_file::RecipeFile;
use crate::locks::LOCK;
use crate::project::{FROZEN_ENGINE, FROZEN_OPTIONS, FROZEN_ROCM};
use crate::secrets::Secrets;
use crate::{Engine, Error, Graph, Kind, Options, Origin, Recipes};

const ONLY_BUILT_INS: &str = r#"load("@rocm//rstore.star", _defaults = "defaults", _packages = "packages")

defaults = _defaults
packages = _packages
"#;

const WHERE_PASSWORDS_GO: &str =
    "take it out, and give the URL with it under [mirrors] in the store's config.toml";

/// Files and options, fit for everyone to read.
struct Public {
    texts: BTreeMap<RecipeFile, String>,
    options: BTreeMap<String, String>,
}

impl Recipes {
    /// Holds only the sources that `packages` need, since others may be private. `graph` is
    /// these recipes' own, or one that has absorbed it.
    ///
    /// Code and locks are as they were evaluated. Sources are read when the tree is stored, which
    /// fails if one has changed, so store it before building.
    pub fn freeze(&self, graph: &Graph, packages: &[DerivationHash]) -> Result<MemoryTree, Error> {
        graph.admit(packages)?;
        let (project, public) = (&self.project, self.public());
        self.check_same(&public, packages)?;
        let mut tree = MemoryTree::new("recipes".parse()?);
        let mut add = |path: &Path, text: &str| {
            let bytes = text.as_bytes().to_vec().into();
            TreePath::new(path).map(|path| tree.add_file(path, bytes, false))
        };
        let options = toml::to_string(&public.options).expect("it is all text");
        add(FROZEN_OPTIONS.as_ref(), &options)?;
        if project.engine() > Engine::FIRST {
            add(FROZEN_ENGINE.as_ref(), &format!("{}\n", project.engine()))?;
        }
        if project.origin == Origin::BuiltIn {
            add("rstore.star".as_ref(), ONLY_BUILT_INS)?;
        }
        if let Some(text) = &project.lock_text {
            add(LOCK.as_ref(), text)?;
        }
        for (file, text) in &public.texts {
            add(&file.frozen_place(), text)?;
        }
        for name in &self.collections {
            let collection = project.collection(name)?;
            if project.is_pinned(name) {
                collection.add_copy_to(&mut tree, name)?;
            } else {
                collection.add_to(&mut tree, "".as_ref(), FROZEN_ROCM.as_ref())?;
            }
        }
        // Sources last: one may hold a recipe file, and its mode is then part of a hash.
        let needed: HashSet<DerivationHash> = graph.in_order(packages).into_iter().collect();
        let mut sources = Vec::from_iter(self.sources.iter().filter(|it| needed.contains(&it.1)));
        sources.sort();
        for (file, drv) in sources {
            if let Kind::Source(source) = &graph[*drv].kind {
                source.graft(&mut tree, &file.frozen_place())?;
            }
        }
        Ok(tree)
    }

    /// A command line less the options' values that these recipes use as passwords.
    pub fn without_secrets(&self, command: &str) -> String {
        self.secrets().hide(command)
    }

    fn chosen(&self) -> BTreeMap<String, String> {
        let options = self.options.iter();
        options
            .map(|(name, value)| (name.clone(), value.to_string()))
            .collect()
    }

    fn secrets(&self) -> Secrets {
        let options = self.chosen();
        let texts = self.texts.values().chain(options.values());
        let repositories = self.repository_locks.values();
        let repositories = repositories.flat_map(|request| &request.repositories);
        let urls = self.urls.iter().map(Address::expose);
        Secrets::find(
            urls.chain(repositories.map(|it| it.url.as_str())),
            &Vec::from_iter(texts.map(String::as_str)),
        )
    }

    fn public(&self) -> Public {
        let secrets = self.secrets();
        let hide = |text: &str| {
            let requests = self.repository_locks.values();
            requests.fold(secrets.hide(text), |text, it| it.renew_hash_in(&text))
        };
        let (texts, options) = (self.texts.iter(), self.chosen().into_iter());
        Public {
            texts: texts
                .map(|(file, text)| (file.clone(), hide(text)))
                .collect(),
            options: options.map(|(name, text)| (name, hide(&text))).collect(),
        }
    }

    /// URLs are in no hash, so taking a password out changes nothing unless it has another use.
    fn check_same(&self, public: &Public, packages: &[DerivationHash]) -> Result<(), Error> {
        if public.texts == self.texts && public.options == self.chosen() {
            return Ok(());
        }
        let mut project = self.project.clone();
        for (file, text) in &public.texts {
            let path = project.on_disk(file).unwrap_or_default();
            project.drafts.insert(path, text.clone());
        }
        let set = public.options.clone();
        match project.evaluate(&Options {
            set,
            ..Options::default()
        }) {
            Ok(again) if packages.iter().all(|drv| again.graph.contains(*drv)) => Ok(()),
            _ => Err(Error::advised(
                format!(
                    "{} gives other packages without the password of a URL, which the store's copy must not hold",
                    self.file
                ),
                WHERE_PASSWORDS_GO,
            )),
        }
    }

    /// A source goes into the store as it is, even if it holds a recipe file.
    pub(crate) fn refuse_sources_with_secrets(&mut self) {
        let secrets = self.secrets();
        let texts = self.texts.iter();
        for (file, _) in texts.filter(|(_, text)| secrets.hide(text) != **text) {
            let real = |file| self.project.on_disk(file)?.canonicalize().ok();
            let holds = |source| {
                real(file)
                    .zip(real(source))
                    .is_some_and(|(a, b)| a.starts_with(b))
            };
            for (_, drv) in self.sources.iter().filter(|(source, _)| holds(source)) {
                let name = self.project.name_of(file);
                let reason = format!("it holds {name}, in which a URL has a password");
                self.graph.refuse(*drv, reason, WHERE_PASSWORDS_GO);
            }
        }
    }
}
