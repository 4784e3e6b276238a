use rstore_builder::site::{Hit, Sought, search};
use serde_json::json;

use crate::args::fleet::FleetFlags;
use crate::error::{CommandError, Result};
use crate::notes::say_has_no_recipe;
use crate::output::{joined, print_json, print_table, say};
use crate::settings::context::Context;

/// Say which modules, profiles and nodes have a package, a version or a patch
#[derive(clap::Args)]
#[command(mut_arg("nodes", |it| it.help("Also ask these nodes, such as 'n[1-64]', what their own stores are at")))]
pub struct Args {
    /// NAME, NAME@VERSION, a patch's file name, or a store path
    what: String,
    #[command(flatten)]
    fleet: FleetFlags,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.existing_store()?;
    let nodes = args
        .fleet
        .nodes
        .is_some()
        .then(|| args.fleet.access(context));
    let sought = Sought::from(args.what.as_str());
    let findings = search(&store, &sought, nodes.transpose()?.as_ref())?;
    let kinds = [
        ("module", &findings.modules),
        ("profile", &findings.profiles),
        ("node", &findings.nodes),
    ];
    match context.json {
        true => print_json(&json!(findings))?,
        false => print_table(
            kinds
                .iter()
                .flat_map(|(kind, hits)| hits.iter().map(|it| row(kind, it))),
        )?,
    }
    if kinds.iter().all(|(_, hits)| hits.is_empty()) {
        say(format!("nothing that was searched has {}", args.what));
    }
    findings.without_recipes.iter().for_each(say_has_no_recipe);
    if findings.unknown.is_empty() {
        return Ok(());
    }
    let nodes = findings
        .unknown
        .iter()
        .map(|it| format!("\n{}: {}", it.node, it.why));
    Err(
        CommandError::failed(format!("these nodes may have it too:{}", joined(nodes, "")))
            .hint("ask again when they are up, from the store that made their release"),
    )
}

fn row(kind: &str, hit: &Hit) -> [String; 3] {
    let found = hit.found.iter().map(|it| {
        let verb = if it.at_run_time {
            "holds"
        } else {
            "built from"
        };
        let version = it.version.iter().map(|version| format!(" {version}"));
        format!("{verb} {}{}", it.name, joined(version, ""))
    });
    [kind.to_owned(), hit.name.clone(), joined(found, "; ")]
}
