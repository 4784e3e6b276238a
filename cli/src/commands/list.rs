use rstore_derivations::{Origin, Recipes};
use serde_json::{Value, json};

use crate::args::target::read_recipes;
use crate::error::Result;
use crate::output::{print, print_json, print_table};
use crate::settings::context::Context;

const WRITING: &str = r#"A recipe file is Starlark, and defines `packages`:

  load("@rocm//package.star", "package")

  defaults = {"version": "11.0.2"}    # options, which --set overrules

  def packages(options):
      fmt = git("https://github.com/fmtlib/fmt", options.version)
      return {"fmt": package(name = "fmt", source = fmt)}

`rstore lock` pins what it leaves open, `rstore build .#fmt` builds it, and
`rstore show @rocm//package.star` or `rstore show git` describes a function."#;

/// List a recipe file's packages and options, and the files that it can load
#[derive(clap::Args)]
#[command(after_help = WRITING)]
pub struct Args {
    /// The folder of an rstore.star [default: this one if it has one, else the built-in recipes]
    dir: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result {
    let dir = args.dir.as_ref();
    let origin = dir.map_or_else(Origin::nearest, |dir| Origin::folder(dir));
    let recipes = read_recipes(context, &origin)?;
    let packages = recipes
        .packages
        .iter()
        .map(|(name, drv)| (name, drv, &recipes.graph[*drv].meta));
    if context.json {
        let packages =
            packages.map(|(name, drv, meta)| json!({"name": name, "drv": drv, "meta": meta}));
        return print_json(
            &json!({"packages": packages.collect::<Vec<Value>>(), "options": recipes.options}),
        );
    }
    print(format!("Packages of {}", recipes.file))?;
    print_table(packages.map(|(name, _, meta)| {
        let field = |key: &str| meta.get(key).cloned().unwrap_or_default();
        [format!("  {name}"), field("version"), field("description")]
    }))?;
    print("\nOptions")?;
    let options = recipes.options.iter();
    print_table(options.map(|(name, value)| [format!("  {name}"), value.to_string()]))?;
    print_helpers(&recipes)
}

fn print_helpers(recipes: &Recipes) -> Result {
    for name in &recipes.collections {
        print("\nTo load; `rstore show LABEL` describes each")?;
        let files = recipes.project.files_of(name)?.into_iter();
        print_table(files.map(|[label, about]| [format!("  {label}"), about]))?;
    }
    Ok(())
}
