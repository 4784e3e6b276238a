use nix::unistd::User;
use rstore_core::Root;
use serde_json::{Value, json};

use super::gc::site_policy;
use crate::error::{CommandError, Result};
use crate::output::{date, print_json, print_table};
use crate::settings::context::Context;

/// List everyone's roots, or drop some
#[derive(clap::Args)]
pub struct Args {
    /// Drop the link, pin, lease or unfinished build that has this ID in the list
    #[arg(long, value_name = "ID")]
    drop: Vec<String>,
}

fn owner(root: &Root) -> Option<String> {
    let user = User::from_uid(root.owner?.into()).ok().flatten();
    Some(user.map_or(root.owner?.to_string(), |user| user.name))
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.existing_store()?;
    let survey = store.survey(&site_policy(context))?;
    let find = |id: &String| {
        let mut roots = survey.roots().iter();
        roots
            .find(|root| root.id().as_ref() == Some(id))
            .ok_or_else(|| {
                CommandError::wrong_request(format!("there is no root {id}"))
                    .hint("`rstore roots` lists their IDs")
            })
    };
    let mut roots: Vec<&Root> = args.drop.iter().map(find).collect::<Result<_>>()?;
    for root in &roots {
        store.drop_root(root)?;
    }
    if args.drop.is_empty() {
        roots = survey.roots().iter().collect();
    }
    if context.json {
        let roots = roots.iter().map(|root| {
            json!({"id": root.id(), "kind": root.kind, "name": root.name, "owner": owner(root), "until": root.until, "objects": root.objects})
        });
        return print_json(&json!({"roots": roots.collect::<Value>()}));
    }
    print_table(roots.iter().map(|root| {
        let until = root.until.map(|until| format!(" until {}", date(until)));
        [
            root.id().unwrap_or_default(),
            root.kind.to_string(),
            owner(root).unwrap_or_default(),
            format!("{}{}", root.name, until.unwrap_or_default()),
        ]
    }))
}
