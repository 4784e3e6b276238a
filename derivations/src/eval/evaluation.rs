//! Running `rstore.star`, and the files that it loads, within limits.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, anyhow, ensure};
use rstore_core::{DerivationHash, StoreName};
use starlark::ErrorKind;
use starlark::any::ProvidesStaticType;
use starlark::environment::{FrozenModule, Globals, Module};
use starlark::eval::{Evaluator, FileLoader};
use starlark::values::dict::DictRef;
use starlark::values::{FrozenHeapName, Value, ValueLike};

use super::handle::Handle;
use super::limits::{LIMITS, Limits, MAX_DEPTH};
use super::options::{self, Values};
use super::recipe_file::RecipeFile;
use super::report::report;
use crate::{CondaLock, Derivation, Engine, Error, Options, Project, Recipes};

#[derive(ProvidesStaticType)]
pub(crate) struct Evaluation {
    limits: Limits,
    globals: Globals,
    pub project: Project,
    /// The result so far.
    pub recipes: RefCell<Recipes>,
    /// By the name that Starlark reports for each.
    files: RefCell<HashMap<String, RecipeFile>>,
    modules: RefCell<HashMap<RecipeFile, FrozenModule>>,
    loading: RefCell<Vec<RecipeFile>>,
    pub sources: RefCell<HashMap<(RecipeFile, Option<StoreName>), Handle>>,
    pub parsed_locks: RefCell<HashMap<RecipeFile, Option<Result<CondaLock, String>>>>,
}

impl Evaluation {
    pub fn new(project: &Project, globals: Globals) -> Self {
        Self {
            limits: LIMITS,
            globals,
            project: project.clone(),
            recipes: RefCell::new(Recipes::empty(project)),
            files: RefCell::default(),
            modules: RefCell::default(),
            loading: RefCell::default(),
            sources: RefCell::default(),
            parsed_locks: RefCell::default(),
        }
    }

    /// The evaluation that a recipe function was called in, and the file that called it.
    pub fn of<'a>(eval: &Evaluator<'_, 'a, '_>) -> anyhow::Result<(&'a Self, RecipeFile)> {
        let found = (|| {
            let evaluation: &Self = eval.extra?.downcast_ref()?;
            let place = eval.call_stack_top_location()?;
            let file = evaluation.files.borrow().get(place.filename())?.clone();
            Some((evaluation, file))
        })();
        found.context("this function must be called directly from a recipe file")
    }

    /// The engine that a file was written for.
    pub fn engine_of(&self, file: &RecipeFile) -> Engine {
        let name = file.collection.as_ref();
        let stated = name.and_then(|name| self.project.collection(name).ok()?.engine);
        stated.unwrap_or(self.project.engine())
    }

    /// Reads a file of the folder only once, and keeps that text for the frozen copy.
    pub fn read(&self, file: &RecipeFile) -> Result<Option<String>, Error> {
        let mut recipes = self.recipes.borrow_mut();
        if let Some(name) = &file.collection {
            recipes.collections.insert(name.clone());
            return self.project.read(file);
        }
        if !recipes.texts.contains_key(file) {
            let text = self.project.read(file)?;
            recipes.texts.extend(text.map(|text| (file.clone(), text)));
        }
        Ok(recipes.texts.get(file).cloned())
    }

    pub fn add(&self, mut derivation: Derivation) -> anyhow::Result<Handle> {
        let graph = &mut self.recipes.borrow_mut().graph;
        let most = self.limits.derivations;
        ensure!(graph.len() < most, "there are over {most} derivations");
        super::binding::bind(&mut derivation, graph)?;
        let known = derivation
            .inputs()
            .into_iter()
            .all(|input| graph.contains(input));
        ensure!(
            known,
            "a string holds an input that no recipe made; use the derivation itself"
        );
        let build = derivation.as_build();
        Ok(Handle {
            name: derivation.name.to_string(),
            gfx: build.map(|b| b.gfx.targets()).unwrap_or_default(),
            variant: build.map(|b| b.variant.clone()).unwrap_or_default(),
            meta: derivation.meta.clone(),
            deps: Default::default(),
            on_host: None,
            hash: graph.insert(derivation),
        })
    }

    pub fn run(self, options: &Options) -> Result<Recipes, Error> {
        let top = RecipeFile::top(&self.project.origin);
        let file = self.project.name_of(&top);
        if self.read(&top)?.is_none() {
            let path = self.project.on_disk(&top);
            return Err(Error::NoRecipeFile(path.unwrap_or_default()));
        }
        let report = |error| {
            let files = self.files.borrow();
            // A file that does not parse is not among them.
            let is_users = |name: &str| match files.get(name) {
                Some(file) => file.collection.is_none(),
                None => !name.starts_with('@'),
            };
            report(
                &error,
                &self.limits,
                &is_users,
                &self.project,
                &self.recipes.borrow().graph,
            )
        };
        Module::with_temp_heap(|module| {
            self.run_file(&top, &module).map_err(report)?;
            let mut defaults: Values = options::read_defaults(&file, module.get("defaults"))?;
            if let Some(frozen) = &self.project.frozen {
                defaults = frozen.options.overrule(&file, &defaults)?;
            }
            let options: Values = options.overrule(&file, &defaults)?;
            let wrong = |what: String| Error::Recipe(format!("{file}: {what}"));
            let undefined = || wrong("it must define `packages(options)`".into());
            let function = module.get("packages").ok_or_else(undefined)?;
            let argument = options::to_starlark(&options, module.heap());
            let mut eval = self.evaluator(&module).map_err(report)?;
            let returned =
                eval.eval_function(function, &[argument], &[])
                    .map_err(|error| match (error.kind(), error.span()) {
                        (ErrorKind::Function(_) | ErrorKind::Value(_), None) => undefined(),
                        _ => report(error),
                    })?;
            let packages = read_packages(returned).map_err(|found| {
                wrong(format!(
                    "`packages` must return a dict from names to derivations, and {found}"
                ))
            })?;
            let mut recipes = self.recipes.borrow_mut();
            (recipes.packages, recipes.defaults, recipes.options) = (packages, defaults, options);
            Ok::<_, Error>(())
        })?;
        Ok(self.recipes.into_inner())
    }

    fn evaluator<'v, 'a>(
        &'a self,
        module: &'a Module<'v>,
    ) -> starlark::Result<Evaluator<'v, 'a, 'static>> {
        let mut eval = Evaluator::new(module);
        eval.extra = Some(self);
        eval.set_loader(self);
        eval.set_max_callstack_size(MAX_DEPTH)?;
        eval.set_max_heap_size(self.limits.heap)?;
        eval.set_max_tick_count(self.limits.steps)?;
        Ok(eval)
    }

    fn run_file(&self, file: &RecipeFile, module: &Module<'_>) -> starlark::Result<()> {
        let name = self.project.name_of(file);
        let text = self.read(file);
        let text = text.and_then(|text| text.ok_or_else(|| self.project.no_such(file)));
        let ast = super::parse::parse(&name, &text.map_err(starlark::Error::new_other)?)?;
        self.files.borrow_mut().insert(name, file.clone());
        self.loading.borrow_mut().push(file.clone());
        self.evaluator(module)?.eval_module(ast, &self.globals)?;
        self.loading.borrow_mut().pop();
        Ok(())
    }
}

impl FileLoader for Evaluation {
    fn load(&self, label: &str) -> starlark::Result<FrozenModule> {
        let loading: Vec<RecipeFile> = self.loading.borrow().clone();
        let file = loading.last().context("no file is loading")?;
        let file = (file.resolve_load(label)).map_err(starlark::Error::new_other)?;
        if let Some(start) = loading.iter().position(|open| *open == file) {
            let cycle = loading[start..].iter().chain([&file]);
            let cycle: Vec<String> = cycle.map(|file| self.project.name_of(file)).collect();
            return Err(anyhow!("files load each other: {}", cycle.join(" -> ")).into());
        }
        if loading.len() >= MAX_DEPTH {
            return Err(anyhow!("loads are nested over {MAX_DEPTH} deep").into());
        }
        if let Some(module) = self.modules.borrow().get(&file) {
            return Ok(module.clone());
        }
        let module = Module::with_temp_heap(|module| {
            self.run_file(&file, &module)?;
            let name = FrozenHeapName::User(Box::new(self.project.name_of(&file)));
            starlark::Result::Ok(module.freeze_named(name)?)
        })?;
        self.modules.borrow_mut().insert(file, module.clone());
        Ok(module)
    }
}

/// The error says what was found instead.
fn read_packages(value: Value<'_>) -> Result<BTreeMap<String, DerivationHash>, String> {
    let dict = DictRef::from_value(value);
    let dict = dict.ok_or_else(|| format!("returns a value of type {}", value.get_type()))?;
    let package = |(name, value): (Value<'_>, Value<'_>)| match (
        name.unpack_str(),
        value.downcast_ref::<Handle>(),
    ) {
        (Some(name), Some(handle)) => Ok((name.to_owned(), handle.hash)),
        (None, _) => Err(format!("a name is of type {}", name.get_type())),
        _ => Err(format!("{name} is of type {}", value.get_type())),
    };
    dict.iter().map(package).collect()
}

#[test]
fn a_recipe_is_stopped_at_each_limit_which_is_named() {
    let limits = Limits {
        steps: 20_000,
        heap: 8 << 20,
        derivations: 50,
    };
    let nested = "def deep():\n    kept = []\n    for j in range(4000):\n      kept = [kept]\n    return kept\n  deep() == deep()";
    let too_deep = format!("over {} deep", super::limits::MAX_VALUE_DEPTH);
    for (body, cause) in [
        ("pass", "over 20000 steps"),
        ("kept.append('x' * 5000 + str(i))", "over 8.0 MiB (8388608"),
        (
            "download(['u'], '0' * 64, name = str(i))",
            "over 50 derivations",
        ),
        (
            "def down():\n    down()\n  down()",
            "over 200 deep, in down",
        ),
        (nested, &too_deep),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let recipe = format!("kept = []\nfor i in range(100000):\n  {body}");
        std::fs::write(folder.path().join("rstore.star"), recipe).unwrap();
        let project = Project::open(&crate::Origin::Folder(folder.path().to_owned())).unwrap();
        let stopped = super::parse::on_deep_stack(|| {
            let mut evaluation = Evaluation::new(&project, super::globals());
            evaluation.limits = limits;
            evaluation.run(&Options::default())
        });
        let said = stopped.unwrap_err().to_string();
        assert!(said.contains(cause) && !said.contains('\n'), "{said}");
    }
}
