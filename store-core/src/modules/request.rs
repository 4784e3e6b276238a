//! What a site asks of one publication, and how that changes what its profile remembers.

use std::path::PathBuf;

use super::{Format, Remembered, refusal};
use crate::{Result, StoreName};

#[derive(Clone, Debug)]
pub enum DefaultVersion {
    /// Whichever generation is current.
    Current,
    Fixed(StoreName),
}

/// What is left out stays as the profile remembers it, unless `reset` is set.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// An absolute path.
    pub dir: Option<PathBuf>,
    pub format: Format,
    pub name: Option<StoreName>,
    pub version: Option<StoreName>,
    /// It also makes this the profile that gives a shared module its default.
    pub default: Option<DefaultVersion>,
    pub description: Option<String>,
    pub load: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// Code in the format's language.
    pub footer: Option<String>,
    pub library_path: bool,
    pub easybuild: bool,
    pub cray: bool,
    pub reset: bool,
}

impl Request {
    /// Returns where to publish.
    pub(super) fn apply(
        &self,
        profile: &StoreName,
        remembered: &mut Remembered,
    ) -> Result<(PathBuf, Format)> {
        let known = remembered
            .places
            .iter()
            .max_by_key(|(_, format)| *format == self.format);
        let place = self
            .dir
            .clone()
            .map(|dir| (dir, self.format))
            .or(known.cloned());
        let place = place.ok_or_else(|| {
            let hint = "pass --dir DIR, a folder that is on users' MODULEPATH";
            refusal("there is nowhere to write the module".to_owned(), hint)
        })?;
        let old_name = remembered.name.as_ref().unwrap_or(profile);
        if let Some(name) = self.name.as_ref().filter(|name| *name != old_name) {
            if !remembered.versions.is_empty() {
                return Err(refusal(
                    format!(
                        "the profile {profile} is published as {old_name}, which job scripts may name"
                    ),
                    format!(
                        "publish {name} from another profile, or first remove each version with `rstore module retire`"
                    ),
                ));
            }
            remembered.name = Some(name.clone());
        }
        if self.reset {
            (remembered.choices, remembered.default, remembered.places) = Default::default();
        }
        remembered.places.insert(place.clone());
        match &self.default {
            Some(DefaultVersion::Fixed(version)) => remembered.default = Some(version.clone()),
            Some(DefaultVersion::Current) => remembered.default = None,
            None => {}
        }
        let choices = &mut remembered.choices;
        choices.description = self.description.clone().or(choices.description.take());
        if !self.load.is_empty() {
            choices.load = self.load.clone();
        }
        let is_replaced = |old: &String| self.variables.iter().any(|(new, _)| new == old);
        choices.variables.retain(|(name, _)| !is_replaced(name));
        choices.variables.extend(self.variables.clone());
        choices
            .footers
            .extend(self.footer.clone().map(|code| (place.1, code)));
        choices.library_path |= self.library_path;
        choices.easybuild |= self.easybuild;
        choices.cray |= self.cray;
        Ok(place)
    }
}

/// A version's name, unless a module system would take it for something else.
pub fn version_named(text: &str) -> Result<StoreName, &'static str> {
    if matches!(text, "current" | "default") || text.ends_with(".lua") {
        return Err("a version cannot be `current` or `default`, or end in `.lua`");
    }
    text.parse()
        .map_err(|_| "use letters, digits and `+-._`, as in 6.4-mi250")
}
