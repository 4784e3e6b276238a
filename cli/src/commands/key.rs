use std::path::PathBuf;

use rstore_core::cache::SecretKey;
use rstore_core::{StoreName, disk};
use serde_json::json;

use crate::error::Result;
use crate::output::{print, print_json};
use crate::settings::context::Context;

/// Make keys that sign caches and archives
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write NAME.secret and NAME.public
    Generate {
        name: StoreName,
        #[arg(long, default_value = ".")]
        dir: PathBuf,
    },
}

pub fn run(context: &Context, args: Args) -> Result {
    let Action::Generate { name, dir } = args.action;
    let [secret, public] = ["secret", "public"].map(|kind| dir.join(format!("{name}.{kind}")));
    disk::create_folders(&dir, 0o755)?;
    SecretKey::generate(name, &secret, &public)?;
    let [secret, public] = [secret, public].map(|path| path.display().to_string());
    match context.json {
        true => print_json(&json!({"secret": secret, "public": public})),
        false => print(format!("{secret}\n{public}")),
    }
}
