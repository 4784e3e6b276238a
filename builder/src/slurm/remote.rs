//! How one rstore speaks to another that it has started on a node.

use std::path::Path;
use std::process::Output;

use rstore_core::IoContext;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Starts the line with a node's answer, since a site's prologs may print too.
pub const ANSWER: &str = "rstore-answer: ";

pub(crate) fn answer<T: DeserializeOwned>(output: &Output) -> Option<T> {
    let said = String::from_utf8_lossy(&output.stdout);
    serde_json::from_str(said.lines().find_map(|line| line.split_once(ANSWER))?.1).ok()
}

/// `--NAME=PATH` for an rstore that starts in another folder.
pub fn path_flag(name: &str, path: impl AsRef<Path>) -> Result<String> {
    let whole = std::path::absolute(&path).doing("find", &path)?;
    let text = whole.to_str().ok_or_else(|| {
        let problem = format!("{} cannot be passed to a job", whole.display());
        Error::wrong_request(problem, "use a path that is UTF-8")
    })?;
    Ok(format!("--{name}={text}"))
}
