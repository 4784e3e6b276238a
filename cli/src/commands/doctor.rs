use std::path::PathBuf;

use rstore_core::{Generation, ObjectId, Store, StoreName};
use serde_json::json;

use crate::context::{Context, variable};
use crate::diagnosis;
use crate::error::{CommandError, Result};
use crate::output::{print, print_json};

/// Examine this shell and machine, or a program, and say how to mend what is wrong
#[derive(clap::Args)]
pub struct Args {
    /// Show which HIP and HSA libraries this program would load
    program: Option<PathBuf>,
    /// The profile that should be in use [default: the one that ROCM_PATH names, else `default`]
    #[arg(short, long, value_name = "NAME")]
    profile: Option<StoreName>,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let objects = examined(&store, &args)?;
    let mut findings = match args.program {
        Some(program) => diagnosis::program(&store, &program)?,
        None => {
            let generation = match args.profile {
                Some(name) => Some(store.profile(name).current()?),
                None => in_use(&store)?,
            };
            let mut findings =
                diagnosis::shell(generation.as_ref().map(|found| store.path(&found.object)));
            findings.extend(diagnosis::gpus(generation.as_ref()));
            findings.extend(diagnosis::building(&store, context.config.socket_filter));
            findings
        }
    };
    findings.extend(diagnosis::externals(&store, &objects)?);
    let problems = findings
        .iter()
        .filter(|finding| finding.hint.is_some())
        .count();
    if context.json {
        print_json(&json!({"findings": findings, "problems": problems}))?;
    } else {
        findings
            .iter()
            .try_for_each(|finding| match &finding.hint {
                None => print(format!("ok       {}", finding.text)),
                Some(hint) => print(format!("problem  {}\n         {hint}", finding.text)),
            })?;
    }
    match problems {
        0 => Ok(()),
        _ => Err(CommandError::silent(1)),
    }
}

/// What was named, or else the generation in use, every current one, and this folder's `result`.
fn examined(store: &Store, args: &Args) -> Result<Vec<ObjectId>> {
    if let Some(program) = &args.program {
        return Ok(Vec::from_iter(store.object_at(program)));
    }
    if let Some(name) = &args.profile {
        return Ok(vec![store.profile(name.clone()).current()?.object]);
    }
    let profiles = store.profiles()?;
    let current = profiles.iter().flat_map(|profile| profile.current());
    let objects = current.chain(in_use(store)?).map(|it| it.object);
    Ok(objects.chain(store.object_at("result".as_ref())).collect())
}

fn in_use(store: &Store) -> Result<Option<Generation>> {
    let loaded = variable("ROCM_PATH").and_then(|path| store.object_at(&path));
    for profile in store.profiles()? {
        let mut generations = profile.generations()?.into_iter();
        if let Some(found) =
            generations.rfind(|generation| Some(&generation.object) == loaded.as_ref())
        {
            return Ok(Some(found));
        }
    }
    Ok(store.profile("default".parse()?).current().ok())
}
