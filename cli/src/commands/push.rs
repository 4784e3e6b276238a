use std::path::PathBuf;

use rstore_core::Address;
use rstore_core::cache::SecretKey;
use serde_json::json;

use crate::args::building::Tops;
use crate::args::caches::open_cache;

use crate::error::Result;
use crate::output::{print_json, print_paths, say, size};
use crate::settings::context::Context;

/// Build targets, and send their closures to a cache
#[derive(clap::Args)]
pub struct Args {
    /// The cache
    #[arg(long, value_name = "CACHE")]
    to: Address,
    /// Sign with this key
    #[arg(long, value_name = "SECRET_KEY_FILE")]
    key: PathBuf,
    #[command(flatten)]
    tops: Tops,
}

pub fn run(context: &Context, args: Args) -> Result {
    let (store, cache) = (context.store()?, open_cache(&args.to, Vec::new())?);
    let key = SecretKey::read(&args.key)?;
    let tops = args.tops.realise(context, &store)?;
    cache.push(&store, &tops, &key)?;
    let objects: Vec<_> = tops.into_iter().map(|(id, _)| id).collect();
    if context.json {
        return print_json(&json!({"objects": objects, "bytes": cache.bytes_sent()}));
    }
    say(format!("sent {}", size(cache.bytes_sent())));
    print_paths(false, "paths", &store, &objects)
}
