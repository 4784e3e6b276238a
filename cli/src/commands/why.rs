use std::collections::BTreeSet;

use rstore_core::ObjectId;
use serde_json::json;

use crate::args::target::Targets;
use crate::error::{CommandError, Result};
use crate::output::{joined, print, print_json};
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
    let resolve = |typed: &String| Targets::resolve(context, &store, std::slice::from_ref(typed));
    let object = |targets: &Targets| -> Result<ObjectId> {
        let id = targets.objects(context, &store)?.remove(0);
        // A mistyped hash has no record.
        Ok(store.object_record(&id)?.id)
    };
    let targets = resolve(&args.target)?;
    let top = object(&targets)?;
    let is_target =
        args.dependency.contains(['#', '/']) || args.dependency.parse::<ObjectId>().is_ok();
    let exact = is_target
        .then(|| object(&resolve(&args.dependency)?))
        .transpose()?;
    let is_sought = |id: &ObjectId| {
        exact
            .as_ref()
            .map_or(id.name.as_str() == args.dependency, |exact| exact == id)
    };
    let Some(chain) = store.chain(&top, is_sought)? else {
        let mut inputs = targets.graph.in_order(&targets.derivations()).into_iter();
        let is_known = exact.is_some()
            || inputs.any(|drv| targets.graph[drv].name.as_str() == args.dependency)
            || store.objects()?.iter().any(is_sought);
        return Err(match is_known {
            true => not_needed(&args),
            false => unknown(&args, &store.closure([&top])?),
        });
    };
    let mut links = Vec::new();
    for pair in chain.windows(2) {
        let files = store.mentions(&pair[0], &pair[1])?;
        links.push((
            &pair[0],
            &pair[1],
            files
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<String>>(),
        ));
    }
    if context.json {
        let links = links.iter().map(|(from, to, files)| json!({"from": store.path(from), "to": store.path(to), "files": files}));
        return print_json(&json!({"chain": links.collect::<Vec<_>>()}));
    }
    for (from, to, files) in links {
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

fn not_needed(args: &Args) -> CommandError {
    let Args { target, dependency } = args;
    CommandError::failed(format!("{target} does not need {dependency} at run time"))
        .hint("`rstore info` lists its closure, and `rstore graph` what it is built from")
}

fn unknown(args: &Args, closure: &BTreeSet<ObjectId>) -> CommandError {
    let Args { target, dependency } = args;
    let names: BTreeSet<_> = closure.iter().map(|id| &id.name).collect();
    CommandError::wrong_request(format!(
        "nothing in the store, or that {target} is built from, is named {dependency:?}"
    ))
    .hint(format!("its closure holds: {}", joined(names, ", ")))
}
