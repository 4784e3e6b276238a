use rstore_core::DerivationHash;
use rstore_derivations::{Help, Origin, Project};
use serde_json::{Value, json};

use crate::args::target;
use crate::error::Result;
use crate::output::{joined, print, print_json, print_table};
use crate::settings::context::Context;

const EXAMPLES: &str = "Examples:
  rstore show .#mylib              the scripts and inputs of a package of ./rstore.star
  rstore show @rocm//              the files that a recipe can load
  rstore show @rocm//package.star  the functions of one, with their arguments
  rstore show download             a function that needs no load. The others are
                                   derivation, source, git, conda and external

`rstore list --help` has a whole recipe.";

/// Print a derivation without building it, or the functions that recipes can call
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A package, the label of a .star file, or a function
    target: String,
}

fn print_help(context: &Context, help: &Help) -> Result {
    if context.json {
        return print_json(&json!(help));
    }
    let definitions = help.definitions.iter().map(|it| {
        let about = it.about.lines().map(|line| format!("\n    {line}"));
        let about = about.map(|line| line.trim_end_matches(' ').to_owned());
        format!("{}{}", it.code, joined(about, ""))
    });
    let parts = [help.about.clone()].into_iter().chain(definitions);
    print(joined(parts.filter(|part| !part.is_empty()), "\n\n"))
}

pub fn run(context: &Context, args: Args) -> Result {
    let typed = args.target.as_str();
    if let Some(name) = typed.strip_prefix('@').and_then(|it| it.strip_suffix("//")) {
        let rows = Project::open(&Origin::nearest())?.files_of(name)?;
        let file = |[label, about]: [String; 2]| json!({"label": label, "about": about});
        return match context.json {
            true => print_json(&rows.into_iter().map(file).collect()),
            false => print_table(
                rows.into_iter()
                    .map(|[label, about]| [format!("  {label}"), about]),
            ),
        };
    }
    if !typed.contains('#') && (typed.starts_with('@') || typed.ends_with(".star")) {
        return print_help(context, &Project::open(&Origin::nearest())?.help(typed)?);
    }
    match Help::of_function(typed) {
        Some(help) => print_help(context, &help),
        None => print_package(context, &args).or_else(|error| {
            let project = Project::open(&Origin::nearest()).ok();
            let help = project.and_then(|it| it.help(&it.label_offering(typed)?).ok());
            print_help(context, &help.ok_or(error)?)
        }),
    }
}

fn print_package(context: &Context, args: &Args) -> Result {
    let targets = target::resolve(
        context,
        &context.store()?,
        std::slice::from_ref(&args.target),
    )?;
    let drv = targets.package()?;
    let (graph, derivation) = (&targets.graph, &targets.graph[drv]);
    let mut inputs: Vec<DerivationHash> = derivation.inputs().into_iter().collect();
    inputs.sort_by_key(|input| &graph[*input].name);
    let build = derivation.as_build();
    let details = graph.describe(drv).sections;

    if context.json {
        let inputs = inputs
            .iter()
            .map(|input| json!({"name": graph[*input].name, "drv": input}));
        let mut document = json!({
            "name": derivation.name,
            "drv": drv,
            "gfx": build.map(|build| build.gfx.targets()).unwrap_or_default(),
            "inputs": inputs.collect::<Vec<Value>>(),
            "variant": build.map(|build| build.variant.clone()).unwrap_or_default(),
            "meta": derivation.meta,
        });
        for (section, entries) in details {
            document[section] = entries
                .into_iter()
                .map(|(name, text)| json!({"name": name, "text": text}))
                .collect();
        }
        return print_json(&document);
    }

    let mut rows = vec![
        ["name".to_owned(), derivation.name.to_string()],
        ["drv".to_owned(), drv.to_string()],
    ];
    rows.extend(build.map(|build| ["gfx".to_owned(), build.gfx.to_string()]));
    let labels = build
        .into_iter()
        .flat_map(|build| &build.variant)
        .chain(&derivation.meta);
    rows.extend(labels.map(|(key, value)| [key.clone(), joined(value.lines(), "; ")]));
    rows.push([
        "inputs".to_owned(),
        joined(inputs.iter().map(|input| &graph[*input].name), " "),
    ]);
    print_table(rows.into_iter().filter(|[_, value]| !value.is_empty()))?;
    for (section, entries) in details.iter().filter(|(_, entries)| !entries.is_empty()) {
        print(format!("\n{section}"))?;
        for (name, text) in entries {
            match text.trim_matches('\n') {
                text if text.contains('\n') => {
                    print(format!("  {name}:\n    {}", joined(text.lines(), "\n    ")))?
                }
                text => print(format!("  {name}: {text}"))?,
            }
        }
    }
    Ok(())
}
