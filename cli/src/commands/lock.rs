use std::fs;
use std::path::Path;

use rstore_builder::{Event, Solver};
use rstore_core::{IoContext, disk};
use rstore_derivations::{CondaLock, RepositoryLock};
use serde_json::json;

use crate::context::Context;
use crate::error::{CommandError, Result};
use crate::output::{print, print_json, say};
use crate::progress::Display;
use crate::target::{folder, read_recipes};

/// Make or update the lock files of a recipe folder's conda, RPM and DEB packages
#[derive(clap::Args)]
pub struct Args {
    /// The folder of an rstore.star
    #[arg(default_value = ".")]
    dir: String,
    /// Take the newest packages, which rebuilds all that uses them
    #[arg(long)]
    update: bool,
}

/// One that cannot be read is replaced only on request, since that may change every package.
fn earlier<T: Default>(
    path: &Path,
    parse: fn(&str) -> Result<T, String>,
    update: bool,
) -> Result<T> {
    let bytes = disk::if_present(fs::read(path))
        .doing("read", path)?
        .unwrap_or_default();
    match parse(&String::from_utf8_lossy(&bytes)) {
        Err(reason) if !update && !bytes.is_empty() => Err(CommandError::wrong_request(format!(
            "{}: {reason}",
            path.display()
        ))
        .hint("mend it, or take the newest packages with `rstore lock --update`")),
        parsed => Ok(parsed.unwrap_or_default()),
    }
}

pub fn run(context: &Context, args: Args) -> Result {
    let recipes = read_recipes(context, &folder(&args.dir))?;
    let (settings, display) = (context.settings(), Display::default());
    let listener = |event: Event<'_>| display.show(event);
    let mut solver = Solver::new(&settings.mirrors, &listener);
    let mut written = Vec::new();
    let mut write = |path: &Path, text: String| -> Result {
        let folder = path.parent();
        folder.map_or(Ok(()), |folder| disk::create_folders(folder, 0o755))?;
        disk::write_atomically(path, text.as_bytes())?;
        written.push(path.display().to_string());
        Ok(())
    };
    for request in &recipes.locks {
        let earlier = earlier(&request.path, CondaLock::parse, args.update)?;
        let lock = match args.update {
            true => solver.solve(request, &CondaLock::default())?,
            false if earlier.specs == request.specs => continue,
            false => solver.solve(request, &earlier)?,
        };
        if lock != earlier {
            write(&request.path, lock.to_text())?;
        }
    }
    for (path, request) in &recipes.repository_locks {
        let earlier = earlier(path, RepositoryLock::parse, args.update)?;
        let lock = match args.update {
            true => solver.resolve(path, request, &RepositoryLock::default())?,
            false if earlier.request == request.hash() => continue,
            false => solver.resolve(path, request, &earlier)?,
        };
        if lock != earlier {
            write(path, lock.to_text())?;
        }
    }
    if context.json {
        return print_json(&json!({"written": written}));
    }
    if written.is_empty() {
        say("every lock is up to date");
    }
    written.iter().try_for_each(print)
}
