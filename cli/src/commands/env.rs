use rstore_core::{Environment, Setting, ShellSyntax, shell_line};
use serde_json::{Map, Value, json};

use crate::args::profile::ProfileFlag;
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
    let profile = store.profile(args.which.profile);
    let reader = rstore_core::Shell::reading_output();
    let generation = reader.map_or_else(|| profile.current(), |shell| profile.activate(&shell))?;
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
    let syntax = match args.shell {
        Shell::Sh => ShellSyntax::Sh,
        Shell::Csh => ShellSyntax::Csh,
    };
    settings
        .iter()
        .try_for_each(|setting| print(shell_line(syntax, setting)))
}
