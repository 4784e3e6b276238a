//! Flags for an rstore that runs elsewhere.

use std::path::Path;

use rstore_core::IoContext;

use crate::error::{Error, Result};

/// `--NAME=PATH` for an rstore that starts in another folder.
pub fn path_flag(name: &str, path: impl AsRef<Path>) -> Result<String> {
    let whole = std::path::absolute(&path).doing("find", &path)?;
    let text = whole.to_str().ok_or_else(|| {
        let problem = format!("{} cannot be passed to a job", whole.display());
        Error::wrong_request(problem, "use a path that is UTF-8")
    })?;
    Ok(format!("--{name}={text}"))
}
