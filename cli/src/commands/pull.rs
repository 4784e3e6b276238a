use std::collections::BTreeSet;

use rstore_builder::{Builder, Event};
use rstore_core::ObjectId;
use rstore_derivations::Graph;
use serde_json::json;

use crate::args::caches::{CacheFlags, object_in_any_store};
use crate::error::{CommandError, Result};
use crate::output::progress::Display;
use crate::output::{print_json, print_paths, say, size};
use crate::settings::context::Context;

/// Take objects and their closures from a cache, and print their paths
#[derive(clap::Args)]
pub struct Args {
    /// Objects, or their paths in any store
    #[arg(required = true, value_name = "HASH-NAME")]
    objects: Vec<String>,
    #[command(flatten)]
    caches: CacheFlags,
}

pub fn run(context: &Context, args: Args) -> Result {
    let name = |typed: &String| object_in_any_store(typed);
    let objects: Vec<ObjectId> = args.objects.iter().map(name).collect::<Result<_, _>>()?;
    let (mut settings, display, graph) = (context.settings(), Display::default(), Graph::default());
    settings.caches = args.caches.open(context, false)?;
    if settings.caches.is_empty() {
        return Err(
            CommandError::wrong_request("there is no cache to pull from").hint("pass --from CACHE"),
        );
    }
    let (store, listener) = (context.store()?, |event: Event<'_>| display.show(event));
    let builder = Builder::new(&store, &graph, &settings, &listener);
    for id in &objects {
        if !store.hold(id)? && builder.pull(id, &BTreeSet::new())?.is_none() {
            return Err(CommandError::failed(format!("no cache has {id}"))
                .hint("push it from the store that built it"));
        }
    }
    builder.correct_records()?;
    let bytes: u64 = settings
        .caches
        .iter()
        .map(|cache| cache.bytes_received())
        .sum();
    if context.json {
        let paths: Vec<_> = objects.iter().map(|id| store.path(id)).collect();
        return print_json(&json!({"paths": paths, "bytes": bytes}));
    }
    say(format!("received {}", size(bytes)));
    print_paths(false, "paths", &store, &objects)
}
