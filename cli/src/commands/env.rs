use rstore_core::{Environment, Setting, keeps_empty_entry};
use serde_json::{Map, Value, json};

use crate::environment::ProfileFlag;
use crate::error::Result;
use crate::output::{print, print_json};
use crate::settings::context::Context;

/// Print shell lines that activate a profile: eval "$(rstore env)"
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: ProfileFlag,
    /// The syntax to write
    #[arg(long, default_value = "sh")]
    shell: Shell,
    /// Also set LD_LIBRARY_PATH
    #[arg(long)]
    library_path: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    #[value(alias = "bash", alias = "zsh")]
    Sh,
    #[value(alias = "tcsh")]
    Csh,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let generation = match rstore_core::Shell::reading_output() {
        Some(shell) => store.activate(&args.which.profile, &shell)?,
        None => store.profile(args.which.profile).current()?,
    };
    let settings = Environment::of(&store.path(&generation.object))?.settings(args.library_path);
    if context.json {
        let (mut set, mut prepend) = (Map::new(), Map::new());
        for setting in settings {
            match setting {
                Setting::Set(name, value) => set.insert(name, Value::from(value)),
                Setting::Prepend(name, folder) => prepend.insert(name, Value::from(folder)),
            };
        }
        return print_json(&json!({"set": set, "prepend": prepend}));
    }
    settings
        .iter()
        .try_for_each(|setting| print(line(args.shell, setting)))
}

/// A value as part of a word in double quotes. What a shell could take specially leaves them.
fn escaped(shell: Shell, value: &str) -> String {
    let escape = |c: char| match (c, shell) {
        ('!', Shell::Csh) => r#""\!""#.to_owned(),
        ('"' | '$' | '`' | '\\' | '!', _) => format!("\"'{c}'\""),
        _ => c.to_string(),
    };
    value.chars().map(escape).collect()
}

fn line(shell: Shell, setting: &Setting) -> String {
    let (name, value) = match setting {
        Setting::Set(name, value) => (name, escaped(shell, value)),
        Setting::Prepend(name, folders) => {
            let rest = match (shell, keeps_empty_entry(name)) {
                (Shell::Sh, true) => format!(":${{{name}-}}"),
                (Shell::Sh, false) => format!("${{{name}:+:${name}}}"),
                (Shell::Csh, true) => format!(":`printenv {name} | cat`"),
                (Shell::Csh, false) => format!("`printenv {name} | sed 's/^./:&/'`"),
            };
            (name, escaped(shell, folders) + &rest)
        }
    };
    match shell {
        Shell::Sh => format!("export {name}=\"{value}\";"),
        Shell::Csh => format!("setenv {name} \"{value}\";"),
    }
}
