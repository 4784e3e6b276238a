//! Telling EasyBuild what a generation provides.

use std::collections::BTreeMap;
use std::path::Path;

use super::{declared_lines, joined};
use crate::{Generation, Setting, StoreName};

/// The names that EasyBuild knows a module by, each with its version.
pub(super) struct Software {
    module: String,
    prefix: String,
    versions: BTreeMap<String, String>,
}

pub(super) fn software(
    name: &str,
    version: &str,
    generation: &Generation,
    prefix: &Path,
) -> Software {
    fn pair(line: &str) -> Option<(&str, &str)> {
        line.split_once(' ')
            .filter(|(name, _)| name.parse::<StoreName>().is_ok())
    }
    let listed = std::fs::read_to_string(prefix.join("share/rstore/libraries")).unwrap_or_default();
    let members = generation.members.iter().map(|member| {
        let own = member.meta.get("version");
        (member.name.as_str(), own.map_or(version, String::as_str))
    });
    let found = listed
        .lines()
        .filter_map(pair)
        .chain(members)
        .chain([(name, version)]);
    let mut versions: BTreeMap<&str, &str> = found.collect();
    for (name, version) in declared_lines(&generation.members, "easybuild", prefix).filter_map(pair)
    {
        versions.retain(|other, _| suffix(other) != suffix(name));
        versions.insert(name, version);
    }
    Software {
        module: format!("{name}/{version}"),
        prefix: prefix.display().to_string(),
        versions: versions
            .into_iter()
            .map(|(name, version)| (name.into(), version.into()))
            .collect(),
    }
}

/// How EasyBuild spells a name in a variable.
fn suffix(name: &str) -> String {
    name.to_uppercase()
        .replace('+', "PLUS")
        .replace('-', "MIN")
        .replace('.', "")
}

impl Software {
    pub fn variables(&self) -> impl Iterator<Item = Setting> {
        self.versions.iter().flat_map(|(name, version)| {
            [
                Setting::Set(format!("EBROOT{}", suffix(name)), self.prefix.clone()),
                Setting::Set(format!("EBVERSION{}", suffix(name)), version.clone()),
            ]
        })
    }

    /// One section of EasyBuild's external-module metadata.
    pub fn metadata(&self) -> String {
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || "+-._".contains(*c);
        let versions =
            (self.versions.values()).map(|it| it.chars().filter(is_plain).collect::<String>());
        let (names, versions) = (joined(self.versions.keys()), joined(versions));
        let Self { module, prefix, .. } = self;
        format!("[{module}]\nname = {names}\nversion = {versions}\nprefix = {prefix}\n\n")
    }
}
