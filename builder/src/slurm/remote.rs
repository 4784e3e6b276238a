//! How one rstore speaks to another that it has started on a node.

use std::process::Output;

use serde::de::DeserializeOwned;

/// Starts the line with a node's answer, since a site's prologs may print too.
pub const ANSWER: &str = "rstore-answer: ";

pub(crate) fn answer<T: DeserializeOwned>(output: &Output) -> Option<T> {
    let said = String::from_utf8_lossy(&output.stdout);
    serde_json::from_str(said.lines().find_map(|line| line.split_once(ANSWER))?.1).ok()
}
