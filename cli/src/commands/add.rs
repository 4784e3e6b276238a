use std::path::PathBuf;

use serde_json::json;

use crate::error::Result;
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
    let store = context.store()?;
    let name = args.name.map(|name| name.parse()).transpose()?;
    let path = store.path(&store.publisher().add_path(&args.path, name)?);
    if context.json {
        return print_json(&json!({"path": path}));
    }
    print(path.display())
}
