use std::time::Duration;

use rstore_core::cache::Holdings;
use rstore_core::{Address, ObjectId};
use serde_json::json;

use crate::args::caches::{object_in_any_store, open_cache};
use crate::error::Result;
use crate::output::{date, joined, print, print_json, print_table, say, size};
use crate::settings::context::Context;

/// Look after a cache
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List a cache's releases and objects. No signature is checked
    List { cache: Address },
    /// Remove what no release and no kept object needs
    Gc {
        cache: Address,
        /// Keep this object and its closure; it may be a path in any store
        #[arg(long, value_name = "HASH-NAME", value_parser = object_in_any_store)]
        keep: Vec<ObjectId>,
        /// Keep whatever was pushed more lately than this
        #[arg(long, value_name = "AGE", default_value = "1d", value_parser = humantime::parse_duration)]
        older_than: Duration,
        /// Only say what would go
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn run(context: &Context, args: Args) -> Result {
    match args.action {
        Action::List { cache } => list(context, &open_cache(&cache, Vec::new())?.holdings()?),
        Action::Gc {
            cache,
            keep,
            older_than,
            dry_run,
        } => {
            let retired = open_cache(&cache, Vec::new())?.collect(&keep, older_than, dry_run)?;
            if context.json {
                return print_json(&json!({"removed": retired.objects, "freed": retired.bytes}));
            }
            retired.objects.iter().try_for_each(print)?;
            let verb = if dry_run { "would free" } else { "freed" };
            say(format!("{verb} {}", size(retired.bytes)));
            Ok(())
        }
    }
}

fn list(context: &Context, holdings: &Holdings) -> Result {
    if context.json {
        return print_json(&json!(holdings));
    }
    print("Releases")?;
    print_table(holdings.releases.iter().map(|it| {
        [
            format!("  {} {}", it.name, it.sequence),
            date(it.created),
            it.default.object.to_string(),
            joined(it.partitions.keys(), ","),
        ]
    }))?;
    print("\nObjects")?;
    print_table(holdings.objects.iter().map(|it| {
        [
            format!("  {}", it.object),
            it.version.clone().unwrap_or_default(),
            joined(&it.gfx, ","),
            size(it.size),
            joined(&it.made_by, ", "),
            joined(&it.marks, ", "),
        ]
    }))
}
