//! From recipe files to derivations.

mod binding;
mod builtins;
mod evaluation;
mod externals;
mod freeze;
mod handle;
mod help;
mod inputs;
mod limits;
mod nesting;
mod options;
mod parse;
mod private;
mod recipe_file;
mod recipes;
mod report;
#[cfg(test)]
mod tests;

use starlark::environment::{Globals, GlobalsBuilder, LibraryExtension};

use crate::Options;
pub use help::{Definition, Help};
pub use options::OptionValue;
pub use recipes::Recipes;

use crate::{Error, Origin, Project};

pub fn evaluate(origin: &Origin, options: &Options) -> Result<Recipes, Error> {
    Project::open(origin)?.evaluate(options)
}

impl Project {
    pub fn evaluate(&self, options: &Options) -> Result<Recipes, Error> {
        let evaluate = || evaluation::Evaluation::new(self, globals()).run(options);
        let mut recipes = parse::on_deep_stack(evaluate)?;
        recipes.refuse_sources_with_secrets();
        Ok(recipes)
    }

    /// The labels at the top of a collection, each with the first line of its docstring.
    pub fn files_of(&self, collection: &str) -> Result<Vec<[String; 2]>, Error> {
        let row = |label: String| {
            let about = self.help(&label).unwrap_or_default().about;
            [label, about.lines().take(1).collect()]
        };
        let labels = self.collection(collection)?.labels(collection);
        Ok(labels.into_iter().map(row).collect())
    }

    /// What the file with this label offers to those who load it.
    pub fn help(&self, label: &str) -> Result<Help, Error> {
        let file = recipe_file::RecipeFile::top(&self.origin).resolve_load(label)?;
        parse::on_deep_stack(|| help::of_file(self, &file))
    }

    /// The label of the file of `@rocm//` from which this name can be loaded.
    pub fn label_offering(&self, name: &str) -> Option<String> {
        let offers = |help: Help| help.definitions.iter().any(|it| it.name == name);
        let mut labels = self
            .collection(crate::ROCM)
            .ok()?
            .labels(crate::ROCM)
            .into_iter();
        labels.find(|label| self.help(label).is_ok_and(offers))
    }
}

impl Help {
    /// Of one of the functions that every recipe has without a `load`.
    pub fn of_function(name: &str) -> Option<Self> {
        help::of_function(&GlobalsBuilder::new().with(engine_functions).build(), name)
    }
}

fn engine_functions(globals: &mut GlobalsBuilder) {
    builtins::build_functions(globals);
    inputs::input_functions(globals);
    externals::external_function(globals);
}

fn globals() -> Globals {
    let standard = GlobalsBuilder::extended_by(&[LibraryExtension::StructType]);
    standard.with(engine_functions).build()
}
