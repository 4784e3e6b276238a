use std::collections::BTreeSet;
use std::path::PathBuf;

use rstore_builder::fleet::Publication;
use rstore_core::cache::{Release, SecretKey};
use rstore_core::{Address, StoreName};
use serde_json::json;

use crate::args::caches::{CacheFlags, open_cache};
use crate::args::profile::ProfileFlag;
use crate::error::{CommandError, Result};
use crate::notes::note;
use crate::output::{date, joined, print, print_json, print_table};
use crate::settings::context::Context;

/// Publish a profile's generation for nodes to follow
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Push the current generation, and sign it as the next release of this name
    Create {
        name: StoreName,
        #[command(flatten)]
        which: ProfileFlag,
        /// Give this partition's nodes another profile's generation
        #[arg(long, value_name = "PARTITION=PROFILE")]
        partition: Vec<String>,
        /// The cache
        #[arg(long, value_name = "CACHE")]
        to: Address,
        /// Sign with this key
        #[arg(long, value_name = "SECRET_KEY_FILE")]
        key: PathBuf,
    },
    /// Say what the latest release of this name holds
    Show {
        name: StoreName,
        #[command(flatten)]
        caches: CacheFlags,
    },
    /// Take a release out of a cache, so that `cache gc` may collect it
    Remove {
        name: StoreName,
        /// The cache
        #[arg(long, value_name = "CACHE")]
        from: Address,
    },
}

pub fn run(context: &Context, args: Args) -> Result {
    match args.action {
        Action::Create {
            name,
            which,
            partition,
            to,
            key,
        } => {
            let publication = Publication {
                name,
                profile: which.profile,
                partitions: partition
                    .iter()
                    .map(|it| mapping(it))
                    .collect::<Result<_>>()?,
                cache: to,
                key: SecretKey::read(&key)?,
            };
            show(context, &publication.publish(&context.store()?, note)?)
        }
        Action::Show { name, caches } => show(context, &caches.release(context, &name)?.release),
        Action::Remove { name, from } => Ok(open_cache(&from, Vec::new())?.remove_release(&name)?),
    }
}

fn mapping(text: &str) -> Result<(String, StoreName)> {
    let (partition, profile) = text.split_once('=').ok_or_else(|| {
        CommandError::wrong_request(format!("--partition {text} names no profile"))
            .hint("write PARTITION=PROFILE, as in --partition mi300=rocm-gfx942")
    })?;
    Ok((partition.to_owned(), profile.parse()?))
}

fn show(context: &Context, release: &Release) -> Result {
    if context.json {
        return print_json(&json!(release));
    }
    let Release {
        name,
        sequence,
        profile,
        ..
    } = release;
    print(format!(
        "{name} {sequence}, made of the profile {profile} at {}",
        date(release.created)
    ))?;
    let rest = if release.partitions.is_empty() {
        "all nodes"
    } else {
        "other nodes"
    };
    let mapped = release
        .partitions
        .iter()
        .map(|(name, prefix)| (name.as_str(), prefix));
    print_table(
        mapped
            .chain([(rest, &release.default)])
            .map(|(nodes, prefix)| {
                let gfx: BTreeSet<&String> = prefix.members.iter().flat_map(|m| &m.gfx).collect();
                [
                    format!("  {nodes}"),
                    prefix.object.to_string(),
                    joined(gfx, ","),
                ]
            }),
    )
}
