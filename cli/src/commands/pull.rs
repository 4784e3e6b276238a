use rstore_builder::{Event, Fetcher};
use rstore_core::ObjectId;
use serde_json::json;

use crate::args::caches::{CacheFlags, object_in_any_store};
use crate::error::Result;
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
    let (mut settings, display) = (context.settings(), Display::default());
    settings.caches = args.caches.open(context, false)?;
    let (store, listener) = (context.store()?, |event: Event<'_>| display.show(event));
    let bytes = Fetcher::new(&store, &settings, &listener).pull_all(&objects)?;
    if context.json {
        let paths: Vec<_> = objects.iter().map(|id| store.path(id)).collect();
        return print_json(&json!({"paths": paths, "bytes": bytes}));
    }
    say(format!("received {}", size(bytes)));
    print_paths(false, "paths", &store, &objects)
}
