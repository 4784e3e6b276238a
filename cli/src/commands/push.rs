use std::path::PathBuf;

use rstore_core::cache::{SecretKey, Top};
use rstore_core::{Address, Store};
use serde_json::json;

use crate::args::building::{BuildFlags, Building};
use crate::args::caches::open_cache;
use crate::args::target::Targets;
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

// The targets whose closures are sent, and how to build them.
#[derive(clap::Args)]
pub struct Tops {
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,
    #[command(flatten)]
    flags: BuildFlags,
}

impl Tops {
    pub fn realise(&self, context: &Context, store: &Store) -> Result<Vec<Top>> {
        let targets = Targets::resolve(context, store, &self.targets)?;
        let building = Building {
            context,
            flags: &self.flags,
            store,
            targets: &targets,
        };
        let objects = building.realise()?.0.into_iter();
        let derivations = targets.list.iter().map(|target| target.drv());
        Ok(objects.zip(derivations).collect())
    }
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
