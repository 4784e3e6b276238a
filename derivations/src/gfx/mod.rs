//! Sets of GPU targets, in the one spelling that is hashed.

pub(crate) mod table;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::{Error, did_you_mean};

/// Canonical target IDs such as `gfx90a:sramecc+:xnack-`, which can be built together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct GfxSet(BTreeSet<String>);

impl GfxSet {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether some target loads on a GPU in these modes. One that is not known fits any target.
    pub fn runs_on(&self, processor: &str, sramecc: Option<bool>, xnack: Option<bool>) -> bool {
        let clashes = |setting: &str| {
            let mode = if setting.starts_with("xnack") {
                xnack
            } else {
                sramecc
            };
            mode.is_some_and(|is_on| is_on != setting.ends_with('+'))
        };
        self.0.iter().any(|id| {
            let mut parts = id.split(':');
            table::runs_on(parts.next().unwrap_or_default(), processor) && !parts.any(clashes)
        })
    }

    /// Whether a target ID of this processor may name the feature.
    pub fn has_feature(processor: &str, feature: &str) -> bool {
        table::processors()
            .any(|(known, features)| known == processor && features.contains(&feature))
    }

    /// The same processors, for code that loads in any mode.
    pub fn without_features(&self) -> Self {
        let processors = self.0.iter().filter_map(|id| id.split(':').next());
        Self(processors.map(String::from).collect())
    }

    /// The name of AMD's tarball, if one family holds all of these.
    pub fn tarball_family(&self) -> Option<&str> {
        let processors = self.0.iter().filter_map(|id| id.split(':').next());
        let mut families = processors.map(table::tarball_family);
        let first = families.next()?;
        first.filter(|_| families.all(|family| family == first))
    }

    pub fn targets(&self) -> Vec<String> {
        self.0.iter().cloned().collect()
    }
}

/// Takes a list as it is pasted from CMake, `rocminfo`, an easyconfig or a data sheet.
impl FromStr for GfxSet {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text
            .to_lowercase()
            .replace(['™', '®'], " ")
            .replace("rx ", "rx");
        let words = text.split(|c: char| c.is_whitespace() || ",;[]()'\"".contains(c));
        let words = words.map(|word| word.trim_start_matches("amdgcn-amd-amdhsa--"));
        let mut by_processor: BTreeMap<&str, Target> = BTreeMap::new();
        let mut ids = BTreeSet::new();
        for target in words
            .filter(|word| !table::is_filler(word))
            .flat_map(Target::parse)
        {
            let target = target?;
            let first = by_processor
                .entry(target.processor)
                .or_insert(target.clone());
            if !first.features.keys().eq(target.features.keys()) {
                return Err(Error::Advised {
                    problem: format!("{first} and {target} cannot be built together"),
                    hint: "name a feature in all of a processor's targets or in none, as in \
                           gfx90a:xnack+,gfx90a:xnack-"
                        .to_owned(),
                });
            }
            ids.insert(target.to_string());
        }
        Ok(Self(ids))
    }
}

impl fmt::Display for GfxSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.targets().join(","))
    }
}

#[derive(Clone)]
struct Target {
    processor: &'static str,
    features: BTreeMap<&'static str, char>,
}

impl Target {
    /// A family gives several.
    fn parse(word: &str) -> impl Iterator<Item = Result<Self, Error>> {
        let name = word.split(':').next().unwrap_or_default();
        let processors = table::processors_called(name).unwrap_or(name).split(' ');
        processors.map(|processor| Self::with_features_of(word, processor))
    }

    fn with_features_of(word: &str, name: &str) -> Result<Self, Error> {
        let parts = word.split(':').skip(1);
        let (processor, allowed) = table::processors()
            .find(|(known, _)| *known == name)
            .ok_or_else(|| unknown_processor(name))?;
        let mut features = BTreeMap::new();
        for part in parts {
            let setting = allowed
                .iter()
                .find_map(|feature| match part.strip_prefix(feature)? {
                    "+" => Some((*feature, '+')),
                    "-" => Some((*feature, '-')),
                    _ => None,
                });
            let Some((feature, sign)) = setting else {
                let choices: Vec<String> =
                    allowed.iter().map(|f| format!("{f}+ or {f}-")).collect();
                return Err(Error::Advised {
                    problem: format!("{processor} has no feature setting {part:?}"),
                    hint: if allowed.is_empty() {
                        format!("write plain `{processor}`")
                    } else {
                        format!("it takes {}", choices.join(", and "))
                    },
                });
            };
            if features
                .insert(feature, sign)
                .is_some_and(|earlier| earlier != sign)
            {
                return Err(Error::Advised {
                    problem: format!("{word} sets {feature} both ways"),
                    hint: format!("for both, write {processor}:{feature}+,{processor}:{feature}-"),
                });
            }
        }
        Ok(Self {
            processor,
            features,
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.processor)?;
        self.features
            .iter()
            .try_for_each(|(feature, sign)| write!(f, ":{feature}{sign}"))
    }
}

fn unknown_processor(name: &str) -> Error {
    const WHERE_TO_LOOK: &str =
        "`rocminfo | grep gfx` on a GPU node prints its target, such as gfx90a";
    let hint = if matches!(name, "gfx940" | "gfx941") {
        "LLVM has retired it: use `gfx942`".to_owned()
    } else if let Some(family) = table::family_like(name) {
        format!("did you mean AMD's family `{family}`?")
    } else if name.starts_with("sm_") || name.starts_with("compute_") {
        format!("that is an NVIDIA architecture; {WHERE_TO_LOOK}")
    } else if name.starts_with(['m', 'r', 'v', 'w']) {
        // A product's number says nothing of its processor's.
        WHERE_TO_LOOK.to_owned()
    } else {
        let known = table::processors().map(|(known, _)| known);
        let prefixed = format!("gfx{}", name.trim_start_matches("gfx"));
        did_you_mean(&prefixed, known).unwrap_or_else(|| WHERE_TO_LOOK.to_owned())
    };
    Error::Advised {
        problem: format!("{name:?} is not a gfx target"),
        hint,
    }
}
