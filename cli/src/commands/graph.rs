use std::collections::HashSet;

use rstore_builder::{Planner, Status};
use rstore_core::DerivationHash;
use serde_json::json;

use crate::args::caches::CacheFlags;
use crate::args::target;
use crate::error::Result;
use crate::output::{print, print_json};
use crate::settings::context::Context;

/// Print what a target is built from, and what is left to do
#[derive(clap::Args)]
pub struct Args {
    target: String,
    /// Write Graphviz's language
    #[arg(long)]
    dot: bool,
    /// Include sources, downloads and conda environments
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    caches: CacheFlags,
}

pub fn run(context: &Context, args: Args) -> Result {
    let (store, mut settings) = (context.store()?, context.settings());
    settings.caches = args.caches.open(context, false)?;
    let targets = target::resolve(context, &store, std::slice::from_ref(&args.target))?;
    let top = targets.package()?;
    let graph = &targets.graph;
    let plan = Planner::new(&store, graph, &settings).plan(&[top])?;
    let is_shown =
        |drv: &DerivationHash| args.all || *drv == top || graph[*drv].as_build().is_some();
    let inputs = |drv: DerivationHash| {
        let mut inputs: Vec<DerivationHash> =
            graph[drv].inputs().into_iter().filter(is_shown).collect();
        inputs.sort_by_key(|input| &graph[*input].name);
        inputs
    };
    let status = |drv: DerivationHash| match plan.steps[&drv].status {
        Status::Done => "built",
        Status::Recorded => "not needed",
        Status::ToFetch => "cached",
        Status::ToCheck => "to check",
        _ if graph[drv].as_build().is_none() => "to download",
        _ => "to build",
    };
    let nodes = plan.order.iter().copied().filter(is_shown);

    if context.json {
        let nodes = nodes.map(|drv| json!({"name": graph[drv].name, "drv": drv, "status": status(drv), "inputs": inputs(drv)}));
        return print_json(&json!({"nodes": nodes.collect::<Vec<_>>()}));
    }
    if args.dot {
        print("digraph {")?;
        for drv in nodes {
            print(format!(
                "  \"{drv}\" [label=\"{}\\n{}\"]",
                graph[drv].name,
                status(drv)
            ))?;
            inputs(drv)
                .iter()
                .try_for_each(|input| print(format!("  \"{drv}\" -> \"{input}\"")))?;
        }
        return print("}");
    }
    // Each with the start of its own line, and of its inputs' lines.
    let mut waiting = vec![(top, String::new(), String::new())];
    let mut seen = HashSet::new();
    while let Some((drv, own, below)) = waiting.pop() {
        let inputs = inputs(drv);
        let is_repeat = !seen.insert(drv) && !inputs.is_empty();
        print(format!(
            "{own}{} ({}){}",
            graph[drv].name,
            status(drv),
            if is_repeat { " …" } else { "" }
        ))?;
        for (from_end, input) in inputs.into_iter().rev().enumerate().filter(|_| !is_repeat) {
            let (branch, trunk) = if from_end == 0 {
                ("└─ ", "   ")
            } else {
                ("├─ ", "│  ")
            };
            waiting.push((input, format!("{below}{branch}"), format!("{below}{trunk}")));
        }
    }
    Ok(())
}
