//! Settings as lines for a shell to evaluate.

use super::{Setting, keeps_empty_entry};

#[derive(Clone, Copy)]
pub enum ShellSyntax {
    Sh,
    Csh,
}

/// A value as part of a word in double quotes. What a shell could take specially leaves them.
fn escaped(shell: ShellSyntax, value: &str) -> String {
    let escape = |c: char| match (c, shell) {
        ('!', ShellSyntax::Csh) => r#""\!""#.to_owned(),
        ('"' | '$' | '`' | '\\' | '!', _) => format!("\"'{c}'\""),
        _ => c.to_string(),
    };
    value.chars().map(escape).collect()
}

pub fn shell_line(shell: ShellSyntax, setting: &Setting) -> String {
    let (name, value) = match setting {
        Setting::Set(name, value) => (name, escaped(shell, value)),
        Setting::Prepend(name, folders) => {
            let rest = match (shell, keeps_empty_entry(name)) {
                (ShellSyntax::Sh, true) => format!(":${{{name}-}}"),
                (ShellSyntax::Sh, false) => format!("${{{name}:+:${name}}}"),
                (ShellSyntax::Csh, true) => format!(":`printenv {name} | cat`"),
                (ShellSyntax::Csh, false) => format!("`printenv {name} | sed 's/^./:&/'`"),
            };
            (name, escaped(shell, folders) + &rest)
        }
    };
    match shell {
        ShellSyntax::Sh => format!("export {name}=\"{value}\";"),
        ShellSyntax::Csh => format!("setenv {name} \"{value}\";"),
    }
}
