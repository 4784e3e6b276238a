use serde_json::{Map, Value, json};

use crate::context::Context;
use crate::environment::{ProfileFlag, Setting, keeps_empty_entry, settings};
use crate::error::Result;
use crate::output::{print, print_json};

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
    let settings = settings(&store.path(&generation.object), args.library_path);
    if context.json {
        let (mut set, mut prepend) = (Map::new(), Map::new());
        for setting in settings {
            match setting {
                Setting::Set(name, value) => set.insert(name, Value::from(value)),
                Setting::Prepend(name, folder) => {
                    prepend.insert(name.to_owned(), Value::from(folder))
                }
            };
        }
        return print_json(&json!({"set": set, "prepend": prepend}));
    }
    settings
        .iter()
        .try_for_each(|setting| print(line(args.shell, setting)))
}

/// A store's paths hold no character that a shell takes specially.
fn line(shell: Shell, setting: &Setting) -> String {
    let (name, value): (&str, String) = match setting {
        Setting::Set(name, value) => (name, value.clone()),
        Setting::Prepend(name, folder) => {
            let rest = match (shell, keeps_empty_entry(name)) {
                (Shell::Sh, true) => format!(":${{{name}-}}"),
                (Shell::Sh, false) => format!("${{{name}:+:${name}}}"),
                (Shell::Csh, true) => format!(":`printenv {name} | cat`"),
                (Shell::Csh, false) => format!("`printenv {name} | sed 's/^./:&/'`"),
            };
            (name, format!("{folder}{rest}"))
        }
    };
    match shell {
        Shell::Sh => format!("export {name}=\"{value}\";"),
        Shell::Csh => format!("setenv {name} \"{value}\";"),
    }
}
