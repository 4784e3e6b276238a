//! Module files in Lua and in Tcl. Whatever a site wrote is quoted, but for its footer.

use serde::{Deserialize, Serialize};

use crate::Setting;

pub const NOTICE: &str = "Written by `rstore module`, which overwrites any change.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Lua,
    Tcl,
}

pub struct Module<'a> {
    pub name: &'a str,
    pub summary: String,
    pub help: String,
    pub families: Vec<String>,
    pub conflicts: Vec<String>,
    pub load_first: &'a [String],
    pub settings: Vec<Setting>,
    pub warning: Option<String>,
}

impl Module<'_> {
    /// Two versions of one name are never loaded together anyway.
    fn other_conflicts(&self) -> impl Iterator<Item = &String> {
        self.conflicts.iter().filter(|other| *other != self.name)
    }
}

fn lua(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        c if c.is_ascii_control() => format!("\\{:03}", c as u32),
        c => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn tcl(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' | '$' | '[' | ']' | '{' | '}' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        c if c.is_ascii_control() => format!("\\{:03o}", c as u32),
        c => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// A Tcl command that some module systems lack, and what they do in its place.
fn tcl_if_known(command: &str, arguments: &str, otherwise: &str) -> String {
    format!(
        "if {{[info commands {command}] ne \"\"}} {{ {command} {arguments} }} else {{ {otherwise} }}"
    )
}

impl Format {
    pub fn file_name(self, stem: &str) -> String {
        match self {
            Self::Lua => format!("{stem}.lua"),
            Self::Tcl => stem.to_owned(),
        }
    }

    fn file(self, lines: Vec<String>) -> String {
        let head = match self {
            Self::Lua => "--",
            Self::Tcl => "#%Module\n#",
        };
        format!("{head} {NOTICE}\n{}\n", lines.join("\n"))
    }

    pub fn module(self, module: &Module<'_>) -> String {
        self.file(match self {
            Self::Lua => lua_module(module),
            Self::Tcl => tcl_module(module),
        })
    }

    /// The `.modulerc` that picks the default and hides the retired, each as `NAME/VERSION`.
    pub fn choices(self, default: Option<String>, hidden: Vec<String>) -> String {
        let default = default.map(|module| match self {
            Self::Lua => format!("module_version({}, \"default\")", lua(&module)),
            Self::Tcl => format!("module-version {} default", tcl(&module)),
        });
        let hidden = hidden.iter().map(|module| match self {
            Self::Lua => format!("hide_version({})", lua(module)),
            // Lmod has the second. Environment Modules before 4.6 has neither, and hides nothing.
            Self::Tcl => {
                let in_lmod = tcl_if_known("hide-version", &tcl(module), "");
                tcl_if_known("module-hide", &tcl(module), &in_lmod)
            }
        });
        self.file(default.into_iter().chain(hidden).collect())
    }
}

fn lua_module(module: &Module<'_>) -> Vec<String> {
    let mut lines = vec![
        format!("help({})", lua(&module.help)),
        format!("whatis({})", lua(&module.summary)),
    ];
    lines.extend(
        module
            .families
            .iter()
            .map(|it| format!("family({})", lua(it))),
    );
    lines.extend(
        module
            .other_conflicts()
            .map(|it| format!("conflict({})", lua(it))),
    );
    let warnings = module.warning.iter().map(|text| lua(text));
    lines
        .extend(warnings.map(|text| format!("if mode() == \"load\" then LmodMessage({text}) end")));
    lines.extend(
        module
            .load_first
            .iter()
            .map(|name| format!("depends_on({})", lua(name))),
    );
    lines.extend(module.settings.iter().map(|setting| match setting {
        // Unlike setenv, it brings the earlier value back on unload.
        Setting::Set(name, value) => format!("pushenv({}, {})", lua(name), lua(value)),
        Setting::Prepend(name, folder) => format!("prepend_path({}, {})", lua(name), lua(folder)),
    }));
    lines
}

/// Environment Modules has `family` from 5.1 on, and RHEL 8 has 4.5.
fn tcl_family(family: &str, name: &str) -> String {
    // Modules that the first rstore wrote are loaded beside these, and know only this variable.
    let loaded = match family {
        "rocm" => "RSTORE_MODULE".to_owned(),
        other => format!("RSTORE_MODULE_{other}"),
    };
    format!(
        "if {{[info commands family] ne \"\"}} {{ family {family} }} else {{
  conflict {family}
  if {{[info exists env({loaded})]}} {{ conflict $env({loaded}) }}
  setenv {loaded} {}
}}",
        tcl(name)
    )
}

fn tcl_module(module: &Module<'_>) -> Vec<String> {
    let mut lines = vec![
        format!(
            "proc ModulesHelp {{}} {{\n  puts stderr {}\n}}",
            tcl(&module.help)
        ),
        format!("module-whatis {}", tcl(&module.summary)),
        format!("conflict {}", tcl(module.name)),
    ];
    lines.extend(module.families.iter().map(|it| tcl_family(it, module.name)));
    lines.extend(
        module
            .other_conflicts()
            .map(|it| format!("conflict {}", tcl(it))),
    );
    let warnings = module.warning.iter().map(|text| tcl(text));
    lines.extend(
        warnings.map(|text| format!("if {{[module-info mode load]}} {{\n  puts stderr {text}\n}}")),
    );
    lines.extend(
        module
            .load_first
            .iter()
            .map(|name| format!("module load {}", tcl(name))),
    );
    lines.extend(module.settings.iter().map(|setting| match setting {
        Setting::Set(name, value) => {
            let arguments = format!("{name} {}", tcl(value));
            tcl_if_known("pushenv", &arguments, &format!("setenv {arguments}"))
        }
        Setting::Prepend(name, folder) => format!("prepend-path {name} {}", tcl(folder)),
    }));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(families: &[&str]) -> Module<'static> {
        Module {
            name: "tools",
            summary: "a \"b\" $c [d]".to_owned(),
            help: "one\ntwo".to_owned(),
            families: families.iter().map(|it| it.to_string()).collect(),
            conflicts: vec!["tools".to_owned(), "rival".to_owned()],
            load_first: &[],
            settings: vec![Setting::Prepend("PATH".into(), "/p/bin".into())],
            warning: None,
        }
    }

    #[test]
    fn a_module_holds_only_what_its_prefix_declares_and_all_of_it_quoted() {
        let lua = Format::Lua.module(&module(&[]));
        let expected = [
            r#"help("one\ntwo")"#,
            r#"whatis("a \"b\" $c [d]")"#,
            r#"conflict("rival")"#,
            r#"prepend_path("PATH", "/p/bin")"#,
        ];
        assert_eq!(Vec::from_iter(lua.lines().skip(1)), expected);
        let tcl = Format::Tcl.module(&module(&[]));
        assert!(tcl.contains(r#"module-whatis "a \"b\" \$c \[d\]""#) && !tcl.contains("family"));
    }

    #[test]
    fn each_family_has_a_variable_of_its_own_where_tcl_has_no_families() {
        let tcl = Format::Tcl.module(&module(&["rocm", "mpi"]));
        assert!(
            tcl.contains("setenv RSTORE_MODULE \"tools\"")
                && tcl.contains("setenv RSTORE_MODULE_mpi \"tools\"")
        );
    }
}
