//! Running `rstore.star`, and the files that it loads, within limits.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use rstore_core::{DerivationHash, StoreName};
use starlark::any::ProvidesStaticType;
use starlark::environment::{FrozenModule, Globals, GlobalsBuilder, LibraryExtension, Module};
use starlark::eval::{Evaluator, FileLoader};
use starlark::values::dict::{AllocDict, DictRef};
use starlark::values::list::AllocList;
use starlark::values::{FrozenHeapName, Value, ValueLike};

use crate::builtins::{Handle, recipe_functions};
use crate::options::{self, Values};
use crate::parse::Parser;
use crate::recipe_file::RecipeFile;
use crate::{
    CondaLock, Conventions, Derivation, Error, Graph, LockRequest, OptionValue, Options, Origin,
    RepositoryRequest,
};

#[derive(Clone, Copy)]
struct Limits {
    steps: u64,
    heap: usize,
    derivations: usize,
}

const LIMITS: Limits = Limits {
    steps: 50_000_000,
    heap: 1 << 30,
    derivations: 200_000,
};
const MAX_DEPTH: usize = 200;
/// Starlark's parser and compiler recurse on nested expressions.
const STACK: usize = 512 << 20;

/// A file that was read, and the source that it became, if any.
pub(crate) type Read = (RecipeFile, Option<DerivationHash>);

/// What a recipe file offers, for one choice of options.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recipes {
    /// How to name the file to a user.
    pub file: String,
    pub graph: Graph,
    pub packages: BTreeMap<String, DerivationHash>,
    pub defaults: BTreeMap<String, OptionValue>,
    pub options: BTreeMap<String, OptionValue>,
    pub locks: BTreeSet<LockRequest>,
    #[doc(hidden)]
    pub repository_locks: BTreeMap<PathBuf, RepositoryRequest>,
    pub(crate) origin: Origin,
    pub(crate) read: Vec<Read>,
}

impl Recipes {
    pub fn package(&self, name: &str) -> Result<DerivationHash, Error> {
        self.packages
            .get(name)
            .copied()
            .ok_or_else(|| Error::Unknown {
                file: self.file.clone(),
                kind: "package",
                name: name.to_owned(),
                known: self.packages.keys().cloned().collect(),
            })
    }
}

pub fn evaluate(origin: &Origin, options: &Options) -> Result<Recipes, Error> {
    let (parser, parse_ahead) = Parser::new();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK);
        let thread = thread.spawn_scoped(scope, || {
            Evaluation::new(LIMITS, parser).run(origin, options)
        });
        let thread =
            thread.map_err(|error| Error::Recipe(format!("cannot start evaluating: {error}")))?;
        prepare_methods();
        parse_ahead();
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Starlark takes milliseconds to set up a type's methods, which a waiting thread has to spare.
fn prepare_methods() {
    Module::with_temp_heap(|module| {
        let heap = module.heap();
        for value in [
            heap.alloc(""),
            heap.alloc(AllocDict::EMPTY),
            heap.alloc(AllocList::EMPTY),
        ] {
            value.dir_attr();
        }
    });
}

#[derive(ProvidesStaticType)]
pub(crate) struct Evaluation {
    limits: Limits,
    globals: Globals,
    parser: RefCell<Parser>,
    graph: RefCell<Graph>,
    default_sandbox: OnceCell<Conventions>,
    /// By the name that Starlark reports for each.
    files: RefCell<HashMap<String, RecipeFile>>,
    modules: RefCell<HashMap<RecipeFile, FrozenModule>>,
    loading: RefCell<Vec<RecipeFile>>,
    pub sources: RefCell<HashMap<(RecipeFile, Option<StoreName>), Handle>>,
    pub locks: RefCell<BTreeSet<LockRequest>>,
    pub parsed_locks: RefCell<HashMap<RecipeFile, CondaLock>>,
    pub repository_locks: RefCell<BTreeMap<PathBuf, RepositoryRequest>>,
    pub read: RefCell<Vec<Read>>,
}

impl Evaluation {
    fn new(limits: Limits, parser: Parser) -> Self {
        let globals = GlobalsBuilder::extended_by(&[LibraryExtension::StructType]);
        Self {
            limits,
            globals: globals.with(recipe_functions).build(),
            parser: RefCell::new(parser),
            graph: RefCell::default(),
            default_sandbox: OnceCell::new(),
            files: RefCell::default(),
            modules: RefCell::default(),
            loading: RefCell::default(),
            sources: RefCell::default(),
            locks: RefCell::default(),
            parsed_locks: RefCell::default(),
            repository_locks: RefCell::default(),
            read: RefCell::default(),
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

    /// The `rstore.star` that is being evaluated, which is the first file to be read.
    pub fn top(&self) -> RecipeFile {
        self.read.borrow()[0].0.clone()
    }

    /// Recipes that were frozen before sandboxes had versions must give the same derivations.
    pub fn default_sandbox(&self) -> Conventions {
        *self
            .default_sandbox
            .get_or_init(|| match self.top().origin {
                Origin::Folder(top) if crate::freeze::is_of_first_engine(&top) => {
                    Conventions::FIRST
                }
                _ => Conventions::STRICT,
            })
    }

    pub fn add(&self, derivation: Derivation) -> anyhow::Result<Handle> {
        let mut graph = self.graph.borrow_mut();
        let most = self.limits.derivations;
        ensure!(graph.len() < most, "there are over {most} derivations");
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
            deps: Default::default(),
            gfx: build.map(|b| b.gfx.targets()).unwrap_or_default(),
            variant: build.map(|b| b.variant.clone()).unwrap_or_default(),
            hash: graph.insert(derivation),
        })
    }

    fn run(self, origin: &Origin, options: &Options) -> Result<Recipes, Error> {
        let top = RecipeFile::top(origin);
        let file = top.to_string();
        if let Some(path) = top.on_disk()
            && path
                .metadata()
                .is_err_and(|error| error.kind() == ErrorKind::NotFound)
        {
            return Err(Error::NoRecipeFile(path));
        }
        let (packages, defaults, options) = Module::with_temp_heap(|module| {
            self.run_file(&top, &module).map_err(report)?;
            let defaults: Values = options::read_defaults(&file, module.get("defaults"))?;
            let defaults: Values = crate::freeze::options_of(origin)?.overrule(&file, &defaults)?;
            let options: Values = options.overrule(&file, &defaults)?;
            let wrong = |what: &str| Error::Recipe(format!("{file}: {what}"));
            let function = module
                .get("packages")
                .ok_or_else(|| wrong("it must define `packages(options)`"))?;
            let argument = options::to_starlark(&options, module.heap());
            let mut eval = self.evaluator(&module).map_err(report)?;
            let returned = eval
                .eval_function(function, &[argument], &[])
                .map_err(report)?;
            let packages = read_packages(returned)
                .ok_or_else(|| wrong("`packages` must return a dict from names to derivations"))?;
            Ok::<_, Error>((packages, defaults, options))
        })?;
        // Freeing the compiled files takes milliseconds, which nobody need wait for.
        let modules = self.modules.into_inner();
        if !modules.is_empty() {
            let _ = std::thread::Builder::new()
                .stack_size(STACK)
                .spawn(|| drop(modules));
        }
        Ok(Recipes {
            file,
            graph: self.graph.into_inner(),
            packages,
            defaults,
            options,
            locks: self.locks.into_inner(),
            repository_locks: self.repository_locks.into_inner(),
            origin: origin.clone(),
            read: self.read.into_inner(),
        })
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
        let ast = self.parser.borrow_mut().parse(file)?;
        self.files
            .borrow_mut()
            .insert(file.to_string(), file.clone());
        self.read.borrow_mut().push((file.clone(), None));
        self.loading.borrow_mut().push(file.clone());
        self.evaluator(module)?.eval_module(ast, &self.globals)?;
        self.loading.borrow_mut().pop();
        Ok(())
    }
}

impl FileLoader for Evaluation {
    fn load(&self, label: &str) -> starlark::Result<FrozenModule> {
        let loading: Vec<RecipeFile> = self.loading.borrow().clone();
        let file = loading
            .last()
            .context("no file is loading")?
            .resolve_load(label)?;
        if let Some(start) = loading.iter().position(|open| *open == file) {
            let cycle: Vec<String> = loading[start..]
                .iter()
                .chain([&file])
                .map(ToString::to_string)
                .collect();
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
            let name = FrozenHeapName::User(Box::new(file.to_string()));
            starlark::Result::Ok(module.freeze_named(name)?)
        })?;
        self.modules.borrow_mut().insert(file, module.clone());
        Ok(module)
    }
}

fn read_packages(value: Value<'_>) -> Option<BTreeMap<String, DerivationHash>> {
    let dict = DictRef::from_value(value)?;
    dict.iter()
        .map(|(name, value)| {
            Some((
                name.unpack_str()?.to_owned(),
                value.downcast_ref::<Handle>()?.hash,
            ))
        })
        .collect()
}

/// The cause first and the traceback after it, which is the reverse of Starlark's order.
fn report(error: starlark::Error) -> Error {
    let text = error.to_string();
    let text = match text.split_once("error: ") {
        Some((traceback, cause)) => format!("{}\n{traceback}", cause.trim_end()),
        None => text,
    };
    Error::Recipe(text.trim_end().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recipe_is_stopped_at_each_limit() {
        let limits = Limits {
            steps: 20_000,
            heap: 8 << 20,
            derivations: 50,
        };
        for (body, cause) in [
            ("pass", "20000"),
            ("kept.append('x' * 5000 + str(i))", "8388608"),
            (
                "download(['u'], '0' * 64, name = str(i))",
                "over 50 derivations",
            ),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let recipe = format!("kept = []\nfor i in range(100000):\n  {body}");
            std::fs::write(folder.path().join("rstore.star"), recipe).unwrap();
            let origin = Origin::Folder(folder.path().to_owned());
            let stopped =
                Evaluation::new(limits, Parser::new().0).run(&origin, &Options::default());
            let said = stopped.unwrap_err().to_string();
            assert!(said.contains(cause), "{said}");
        }
    }
}
