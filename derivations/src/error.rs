//! What can be wrong with a recipe or an option.

use std::path::PathBuf;

use rstore_core::{Advice, StoreName};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no {}", .0.display())]
    NoRecipeFile(PathBuf),
    #[error("{0}")]
    Recipe(String),
    #[error("{problem}")]
    Advised { problem: String, hint: String },
    #[error("{file} has no {kind} {name:?}")]
    Unknown {
        file: String,
        kind: &'static str,
        name: String,
        known: Vec<String>,
    },
    #[error("the option {name} takes {expected}, not {text:?}")]
    OptionValue {
        name: String,
        expected: &'static str,
        text: String,
    },
    #[error("{0:?} is not a SHA-256 hash")]
    Sha256(String),
    #[error("cannot build {name}: {reason}")]
    Refused {
        name: StoreName,
        reason: String,
        hint: Option<String>,
    },
    #[error(transparent)]
    Store(#[from] rstore_core::Error),
}

impl Error {
    pub fn advised(problem: impl ToString, hint: impl ToString) -> Self {
        Self::Advised {
            problem: problem.to_string(),
            hint: hint.to_string(),
        }
    }
}

impl Advice for Error {
    fn hint(&self) -> Option<String> {
        match self {
            Self::NoRecipeFile(_) => {
                Some("`rstore init` writes one; a bare name such as `rocm` needs none".to_owned())
            }
            Self::Recipe(_) => None,
            Self::Advised { hint, .. } => Some(hint.clone()),
            Self::Unknown {
                kind, name, known, ..
            } => Some(
                did_you_mean(name, known.iter().map(String::as_str))
                    .unwrap_or_else(|| format!("its {kind}s are: {}", known.join(", "))),
            ),
            Self::OptionValue { .. } => Some("`rstore list` shows the options".to_owned()),
            Self::Sha256(_) => Some("give the 64 digits that `sha256sum` prints".to_owned()),
            Self::Refused { hint, .. } => hint.clone(),
            Self::Store(error) => error.hint(),
        }
    }

    fn blames_request(&self) -> bool {
        true
    }
}

/// A hint that names the nearest of `known`, if any is near.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let typed = typed.to_lowercase();
    let distance = |name: &str| strsim::damerau_levenshtein(&typed, name);
    let known =
        std::collections::BTreeSet::from_iter(known.into_iter().map(|name| (distance(name), name)));
    let least = known.first()?.0;
    let nearest = known.iter().filter(|it| it.0 == least).take(8);
    let nearest = Vec::from_iter(nearest.map(|it| it.1)).join("` or `");
    (least <= typed.len().div_ceil(3)).then(|| format!("did you mean `{nearest}`?"))
}

impl From<rstore_core::Malformed> for Error {
    fn from(error: rstore_core::Malformed) -> Self {
        rstore_core::Error::from(error).into()
    }
}
