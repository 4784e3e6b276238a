//! The version of the rules by which a sandbox runs scripts.

use serde::Serialize;

use crate::Template;

/// Version 1 is in no hash, so the keys that were made before there were versions still hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Conventions(u32);

impl Conventions {
    /// Scripts run with `-e` alone.
    pub const FIRST: Self = Self(1);
    /// A failure in a pipeline, in `a && b` or in `! a` stops a script too.
    pub const STRICT: Self = Self(2);

    pub(crate) fn numbered(version: i32) -> anyhow::Result<Self> {
        match version {
            1 => Ok(Self::FIRST),
            2 => Ok(Self::STRICT),
            _ => anyhow::bail!("`sandbox` takes 1 or 2, not {version}"),
        }
    }

    pub(crate) fn is_first(&self) -> bool {
        *self == Self::FIRST
    }

    /// The earliest version in which `script` means the same, so that it keeps its key if it can.
    pub fn for_script(self, script: &Template) -> Self {
        // The last three run text that is not in sight.
        let signs = ["|", "&&", "! ", ". ", "source ", "eval "];
        match signs.iter().any(|sign| script.contains(sign)) {
            true => self,
            false => Self::FIRST,
        }
    }
}
