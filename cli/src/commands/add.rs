use std::path::PathBuf;

use rstore_core::{IoContext, Manifest, StoreName};
use serde_json::json;

use crate::error::{CommandError, Result};
use crate::output::{print, print_json};
use crate::settings::context::Context;

/// Copy a file or a tree into the store, and print its path
#[derive(clap::Args)]
pub struct Args {
    path: PathBuf,
    /// The name part of the store path [default: the file's or folder's]
    #[arg(long)]
    name: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result {
    let tree = args.path.canonicalize().doing("read", &args.path);
    let tree = tree.map_err(|error| CommandError::wrong_request(error).hint("check the path"))?;
    let name: StoreName = match args.name {
        Some(name) => name.parse()?,
        None => StoreName::lossy(
            &args
                .path
                .file_name()
                .or(tree.file_name())
                .unwrap_or_default()
                .to_string_lossy(),
        ),
    };
    let store = context.store()?;
    if store.layout().root().starts_with(&tree) {
        return Err(CommandError::wrong_request(format!(
            "{} holds the store itself",
            tree.display()
        ))
        .hint("add a folder beside the store"));
    }
    let path = store.path(&store.add(&Manifest::of_tree(&tree, name)?, &tree)?);
    if context.json {
        return print_json(&json!({"path": path}));
    }
    print(path.display())
}
