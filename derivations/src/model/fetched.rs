//! What a derivation may take from elsewhere, besides a plain file.

use serde::Serialize;

use crate::{Error, Sha256};

#[derive(Clone, Debug, Serialize)]
pub struct CondaPackage {
    /// Its path in the channel.
    pub file: String,
    pub sha256: Sha256,
    #[serde(skip)]
    pub license: Option<String>,
    #[serde(skip)]
    pub size: Option<u64>,
}

impl CondaPackage {
    pub fn file_name(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.file_name().rsplitn(3, '-').last().unwrap_or_default()
    }
}

/// A tree of a Git repository.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Revision {
    rev: String,
    pub submodules: bool,
}

impl Revision {
    pub fn new(rev: &str, submodules: bool) -> Result<Self, Error> {
        // Git would read these as an option, a refspec or an expression.
        let is_special = |c: char| c.is_whitespace() || c.is_control() || ":*?[^~\\".contains(c);
        let rev = rev.trim().to_owned();
        if rev.is_empty() || rev.starts_with(['-', '+']) || rev.contains(is_special) {
            let problem = format!("{rev:?} is not a Git revision");
            return Err(Error::advised(problem, "give a commit, a tag or a branch"));
        }
        Ok(Self { rev, submodules })
    }

    pub fn rev(&self) -> &str {
        &self.rev
    }
}
