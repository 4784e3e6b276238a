//! Module files in Lua and in Tcl. Whatever a site wrote is quoted, but for its footer.

use serde::{Deserialize, Serialize};

use crate::environment::Setting;

/// Two ROCms in one environment is the trouble that profiles end.
const FAMILY: &str = "rocm";
pub const NOTICE: &str = "Written by `rstore module`, which overwrites any change.";

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Lua,
    Tcl,
}

pub struct Module<'a> {
    pub name: &'a str,
    pub summary: String,
    pub help: String,
    pub load_first: &'a [String],
    pub settings: Vec<Setting>,
    pub warning: Option<String>,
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

/// A Tcl command that older module systems lack, and what they do in its place.
fn tcl_if_known(command: &str, fallback: &str, arguments: &str) -> String {
    let fallback = match fallback {
        "" => String::new(),
        other => format!(" else {{ {other} {arguments} }}"),
    };
    format!("if {{[info commands {command}] ne \"\"}} {{ {command} {arguments} }}{fallback}")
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
            Self::Tcl => tcl_if_known("module-hide", "hide-version", &tcl(module)),
        });
        self.file(default.into_iter().chain(hidden).collect())
    }
}

fn lua_module(module: &Module<'_>) -> Vec<String> {
    let mut lines = vec![
        format!("help({})", lua(&module.help)),
        format!("whatis({})", lua(&module.summary)),
        format!("family({})", lua(FAMILY)),
    ];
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
fn tcl_family(name: &str) -> String {
    format!(
        "if {{[info commands family] ne \"\"}} {{ family {FAMILY} }} else {{
  conflict {FAMILY}
  if {{[info exists env(RSTORE_MODULE)]}} {{ conflict $env(RSTORE_MODULE) }}
  setenv RSTORE_MODULE {}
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
        tcl_family(module.name),
    ];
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
            tcl_if_known("pushenv", "setenv", &format!("{name} {}", tcl(value)))
        }
        Setting::Prepend(name, folder) => format!("prepend-path {name} {}", tcl(folder)),
    }));
    lines
}
