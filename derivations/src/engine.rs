//! The version of the functions that recipes are given.

use serde::{Deserialize, Serialize};

use crate::{Conventions, Error};

/// Recipes that state an engine give the same derivations in every rstore that has it or a later
/// one. So a function never changes what it makes, except for recipes that state a new number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Engine(u32);

impl Engine {
    /// That of the recipes which were frozen before there were numbers.
    pub const FIRST: Self = Self(1);
    pub const LATEST: Self = Self(2);

    /// Reads the `engine` of a TOML file, whatever else a later rstore has put there.
    pub(crate) fn stated_in(text: &str, file: &str) -> Result<Option<Self>, Error> {
        #[derive(Deserialize)]
        struct Head {
            engine: Option<Engine>,
        }
        let head: Head = crate::toml_file::parse(text)
            .map_err(|reason| Error::advised(format!("{file}: {reason}"), "mend that line"))?;
        match head.engine {
            Some(Self(stated)) if stated > Self::LATEST.0 => Err(Error::advised(
                format!(
                    "{file} needs engine {stated}, and this rstore has engine {}",
                    Self::LATEST
                ),
                "upgrade rstore",
            )),
            engine => Ok(engine),
        }
    }

    pub(crate) fn default_sandbox(self) -> Conventions {
        match self > Self::FIRST {
            true => Conventions::STRICT,
            false => Conventions::FIRST,
        }
    }
}

impl std::fmt::Display for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
