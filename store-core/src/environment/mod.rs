//! The variables that activate a generation.
//!
//! Members declare them in their `meta`. The merged declaration is a file of the generation's
//! object, so it is the same on every node, and a published module's content cannot change.

mod lines;
mod undeclared;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::fs::read::read_json;
use crate::{Error, MemoryTree, ObjectId, Result, Store, TreePath};

pub use lines::{ShellSyntax, shell_line};

const FILE: &str = ".environment.json";
/// Stands for the generation's path in a declared value.
const PREFIX: &str = "$prefix";
const SEARCH_PATHS: [(&str, &str); 4] = [
    ("PATH", "/bin"),
    ("CMAKE_PREFIX_PATH", ""),
    ("PKG_CONFIG_PATH", "/lib/pkgconfig"),
    ("MANPATH", "/share/man"),
];
const LIBRARY_PATH: (&str, &str) = ("LD_LIBRARY_PATH", "/lib");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Setting {
    Set(String, String),
    /// Puts folders at the front of a search path.
    Prepend(String, String),
}

/// What a generation's members declare.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    #[serde(skip)]
    prefix: String,
    /// Only one module of a family is loaded at a time.
    pub families: Vec<String>,
    /// Modules of the Cray environment that must not be loaded beside it.
    pub cray_conflicts: Vec<String>,
    own: Vec<Setting>,
    cray: Vec<Setting>,
}

/// Whether a shell, Lua and Tcl all take it as a variable's name.
pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether an empty entry stands for the system's own folders, and so must be kept.
pub fn keeps_empty_entry(variable: &str) -> bool {
    variable == "MANPATH"
}

impl Setting {
    pub fn name(&self) -> &str {
        let (Self::Set(name, _) | Self::Prepend(name, _)) = self;
        name
    }
}

impl Environment {
    /// `prefix` is a generation's own store path, so that a running job never sees a switch.
    pub fn of(prefix: &Path) -> Result<Self> {
        let declared = read_json(&prefix.join(FILE))?;
        Ok(Self {
            prefix: prefix.display().to_string(),
            ..declared.unwrap_or_else(undeclared::rocm)
        })
    }

    pub fn settings(&self, library_path: bool) -> Vec<Setting> {
        let paths = SEARCH_PATHS
            .into_iter()
            .chain(library_path.then_some(LIBRARY_PATH));
        let paths =
            paths.map(|(name, folder)| Setting::Prepend(name.into(), format!("{PREFIX}{folder}")));
        self.filled_in(self.own.iter().cloned().chain(paths))
    }

    /// What the Cray programming environment reads. Empty if the generation has nothing for it.
    pub fn for_cray(&self) -> Vec<Setting> {
        match self.cray.is_empty() {
            true => undeclared::cray(&self.prefix),
            false => self.filled_in(self.cray.iter().cloned()),
        }
    }

    /// With the real prefix, and one setting for each variable.
    fn filled_in(&self, settings: impl Iterator<Item = Setting>) -> Vec<Setting> {
        let mut filled: Vec<Setting> = Vec::new();
        for mut setting in settings {
            let (Setting::Set(name, value) | Setting::Prepend(name, value)) = &mut setting;
            *value = value.replace(PREFIX, &self.prefix);
            match filled.iter_mut().find(|earlier| earlier.name() == name) {
                Some(Setting::Prepend(_, folders)) => *folders += &format!(":{value}"),
                _ => filled.push(setting),
            }
        }
        filled
    }

    /// Gives a command these settings, on top of this process's environment.
    pub fn apply(&self, command: &mut Command, library_path: bool) {
        for setting in self.settings(library_path) {
            match setting {
                Setting::Set(name, value) => command.env(name, value),
                Setting::Prepend(name, folders) => {
                    let mut value = OsString::from(folders);
                    let rest = std::env::var_os(&name).unwrap_or_default();
                    if !rest.is_empty() || keeps_empty_entry(&name) {
                        value.extend([":".into(), rest]);
                    }
                    command.env(name, value)
                }
            };
        }
    }

    /// Takes in one entry of a member's `meta`. The error is the rule that it breaks.
    fn declare(&mut self, key: &str, value: &str) -> Result<(), &'static str> {
        if key == "cray.conflicts" {
            value
                .split_whitespace()
                .for_each(|it| add_once(&mut self.cray_conflicts, it));
            return Ok(());
        }
        let (settings, key) = match key.split_once('.') {
            Some(("cray", rest)) => (&mut self.cray, rest),
            _ => (&mut self.own, key),
        };
        let setting = match key.split_once('.') {
            Some(("env", name)) => Setting::Set(name.into(), value.into()),
            Some(("path", name)) => Setting::Prepend(name.into(), value.into()),
            None if key == "family" && is_variable_name(value) => {
                add_once(&mut self.families, value);
                return Ok(());
            }
            None if key == "family" => return Err("name a family with letters, digits and `_`"),
            _ => return Ok(()),
        };
        let (name, is_set) = (setting.name(), matches!(setting, Setting::Set(..)));
        let mut standard = SEARCH_PATHS.iter().chain([&LIBRARY_PATH]);
        let clashes =
            |other: &Setting| other.name() == name && (is_set || matches!(other, Setting::Set(..)));
        if !is_variable_name(name) {
            Err("name a variable with letters, digits and `_`")
        } else if value.contains(char::is_control) {
            Err("a value holds no line break or other control character")
        } else if !is_set && value.split(':').any(str::is_empty) {
            Err("an empty entry of a search path would stand for the current folder")
        } else if is_set && standard.any(|(path, _)| *path == name) {
            Err("that is a search path, so write path.NAME")
        } else if settings.contains(&setting) {
            Ok(())
        } else if settings.iter().any(clashes) {
            Err("another member gives it another value; install one of them in another profile")
        } else {
            settings.push(setting);
            Ok(())
        }
    }
}

fn add_once(names: &mut Vec<String>, name: &str) {
    if !names.iter().any(|known| known == name) {
        names.push(name.to_owned());
    }
}

/// Puts into a generation what its members declare.
pub(crate) fn add<'a>(
    store: &Store,
    members: impl Iterator<Item = (&'a ObjectId, &'a BTreeMap<String, String>)>,
    tree: &mut MemoryTree,
) -> Result<()> {
    let mut environment = Environment::default();
    for (member, meta) in members {
        let own = meta
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()));
        let implied = undeclared::implied_by(meta, &store.path(member));
        for (key, value) in own.chain(implied.iter().copied()) {
            environment
                .declare(key, value)
                .map_err(|rule| Error::Invalid {
                    what: "declaration in this profile",
                    text: format!("{}: {key} = {value}", member.name),
                    rule,
                })?;
        }
    }
    let text = serde_json::to_vec_pretty(&environment).expect("it is all text");
    tree.add_file(TreePath::new(FILE)?, text.into(), false);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declared(entries: &[(&str, &str)]) -> Result<Environment, &'static str> {
        let mut environment = Environment {
            prefix: "/p".to_owned(),
            ..Environment::default()
        };
        for (key, value) in entries {
            environment.declare(key, value)?;
        }
        Ok(environment)
    }

    #[test]
    fn declarations_merge_into_one_setting_for_each_variable() {
        let environment = declared(&[
            ("version", "1"),
            ("env.HOME_OF", "$prefix"),
            ("path.PATH", "$prefix/sbin"),
            ("env.HOME_OF", "$prefix"),
            ("cray.env.ONLY_THERE", "1"),
        ])
        .unwrap();
        let set = |name: &str, value: &str| Setting::Set(name.into(), value.into());
        let path = Setting::Prepend("PATH".into(), "/p/sbin:/p/bin".into());
        let settings = environment.settings(false);
        assert_eq!(settings[..2], [set("HOME_OF", "/p"), path]);
        assert_eq!(settings.len(), 5);
        assert_eq!(environment.for_cray(), [set("ONLY_THERE", "1")]);
    }

    #[test]
    fn a_declaration_that_would_break_a_shell_or_another_member_is_refused() {
        for entries in [
            &[("env.A;b", "1")][..],
            &[("env.", "1")],
            &[("env.A", "1\n2")],
            &[("env.PATH", "/bin")],
            &[("path.A", "/a:")],
            &[("family", "a b")],
            &[("env.A", "1"), ("env.A", "2")],
            &[("env.A", "1"), ("path.A", "/a")],
        ] {
            assert!(declared(entries).is_err(), "{entries:?}");
        }
    }
}
