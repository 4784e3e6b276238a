use rstore_core::Root;
use serde_json::{Value, json};

use crate::error::Result;
use crate::output::{date, print_json, print_table};
use crate::settings::context::Context;

/// List everyone's roots, or drop some
#[derive(clap::Args)]
pub struct Args {
    /// Drop the link, pin, lease or unfinished build that has this ID in the list
    #[arg(long, value_name = "ID")]
    drop: Vec<String>,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.existing_store()?;
    let survey = store.collector().survey(&context.policy())?;
    let mut roots: Vec<&Root> = args
        .drop
        .iter()
        .map(|id| survey.root(id))
        .collect::<Result<_, _>>()?;
    for root in &roots {
        store.collector().drop_root(root)?;
    }
    if args.drop.is_empty() {
        roots = survey.roots().iter().collect();
    }
    if context.json {
        let roots = roots.iter().map(|root| {
            json!({"id": root.id(), "kind": root.kind, "name": root.name, "owner": root.owner_name(), "until": root.until, "objects": root.objects})
        });
        return print_json(&json!({"roots": roots.collect::<Value>()}));
    }
    print_table(roots.iter().map(|root| {
        let until = root.until.map(|until| format!(" until {}", date(until)));
        [
            root.id().unwrap_or_default(),
            root.kind.to_string(),
            root.owner_name().unwrap_or_default(),
            format!("{}{}", root.name, until.unwrap_or_default()),
        ]
    }))
}
