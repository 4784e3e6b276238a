use rstore_builder::inspect::{Dependency, Mention, why};
use rstore_core::ObjectId;
use serde_json::json;

use crate::args::target;
use crate::error::Result;
use crate::output::{print, print_json};
use crate::settings::context::Context;

const FILES_SHOWN: usize = 3;

/// Say which files make a target need a dependency at run time
#[derive(clap::Args)]
pub struct Args {
    target: String,
    /// The name of an object in the target's closure, or a target
    dependency: String,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let resolve = |typed: &String| target::resolve(context, &store, std::slice::from_ref(typed));
    let (targets, typed) = (resolve(&args.target)?, args.dependency);
    let dependency = match typed.contains(['#', '/']) || typed.parse::<ObjectId>().is_ok() {
        true => Dependency::Exactly(resolve(&typed)?.into()),
        false => Dependency::Named(typed),
    };
    let chain = why(&store, &targets, &dependency).map_err(|error| context.explain(error))?;
    if context.json {
        let links = chain.iter().map(|Mention { from, to, files }| {
            let files = Vec::from_iter(files.iter().map(ToString::to_string));
            json!({"from": store.path(from), "to": store.path(to), "files": files})
        });
        return print_json(&json!({"chain": links.collect::<Vec<_>>()}));
    }
    for Mention { from, to, files } in chain {
        print(format!("{from} refers to {to} in"))?;
        files
            .iter()
            .take(FILES_SHOWN)
            .try_for_each(|file| print(format!("  {file}")))?;
        if files.len() > FILES_SHOWN {
            print(format!("  and {} more", files.len() - FILES_SHOWN))?;
        }
    }
    Ok(())
}
