use std::path::PathBuf;

use rstore_core::{IoContext, StoreName};
use serde_json::json;

use crate::context::Context;
use crate::environment::ProfileFlag;
use crate::error::{CommandError, Result};
use crate::modules::{Format, Modules, Remembered, spack_packages};
use crate::output::{print, print_json, say};

/// Publish a profile as a module, which then follows its switches
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: ProfileFlag,
    #[command(subcommand)]
    action: Option<Action>,
    /// Write DIR/NAME/VERSION
    #[arg(long, global = true)]
    dir: Option<PathBuf>,
    /// Lua for Lmod, Tcl for Environment Modules
    #[arg(long, default_value = "lua")]
    format: Format,
    /// This generation's version [default: the last one given, or the stack's, and -gN]
    #[arg(long, value_parser = version)]
    version: Option<StoreName>,
    /// Print a packages.yaml of externals for Spack
    #[arg(long)]
    spack: bool,
    #[command(flatten)]
    choices: ChoiceFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Remembered by the profile")]
struct ChoiceFlags {
    /// The version that a bare `module load` gives, or `current` to follow the profile
    #[arg(long, value_name = "VERSION")]
    default: Option<StoreName>,
    /// The line that `module whatis` shows
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Load this module first
    #[arg(long, value_name = "MODULE")]
    load: Vec<String>,
    /// Set a variable of the site's
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    setenv: Vec<(String, String)>,
    /// End the module with this file of Lua or Tcl code
    #[arg(long, value_name = "FILE")]
    footer: Option<PathBuf>,
    /// Also set LD_LIBRARY_PATH
    #[arg(long)]
    library_path: bool,
    /// Set EBROOT and EBVERSION variables, and write DIR/NAME/.easybuild.cfg
    #[arg(long)]
    easybuild: bool,
    /// Set what the Cray programming environment reads
    #[arg(long)]
    cray: bool,
    /// Forget all of these first, and any other folder
    #[arg(long)]
    reset: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Hide a version, and warn those who still load it
    Retire {
        /// VERSION or NAME/VERSION
        version: String,
        /// Delete its module files and give it up to `gc`, which breaks programs linked against it
        #[arg(long)]
        remove: bool,
    },
}

fn version(text: &str) -> Result<StoreName, String> {
    let is_taken = matches!(text, "current" | "default") || text.ends_with(".lua");
    let version = text.parse().ok().filter(|_| !is_taken);
    version.ok_or("use letters, digits and `+-._`, as in 6.4-mi250".to_owned())
}

fn variable(text: &str) -> Result<(String, String), String> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    match text.split_once('=') {
        Some(("ROCM_PATH" | "HIP_PATH", _)) => {
            Err("it has one right value, which the module sets".to_owned())
        }
        Some((name, value)) if is_name(name) => Ok((name.to_owned(), value.to_owned())),
        _ => Err("write NAME=VALUE, with a name of letters, digits and `_`".to_owned()),
    }
}

impl ChoiceFlags {
    fn apply(self, remembered: &mut Remembered, format: Format) -> Result {
        if self.reset {
            (remembered.choices, remembered.default, remembered.places) = Default::default();
        }
        if let Some(default) = self.default {
            remembered.default = (default.as_str() != "current").then_some(default);
        }
        let choices = &mut remembered.choices;
        choices.description = self.description.or(choices.description.take());
        if !self.load.is_empty() {
            choices.load = self.load;
        }
        choices
            .variables
            .retain(|(old, _)| self.setenv.iter().all(|(new, _)| new != old));
        choices.variables.extend(self.setenv);
        if let Some(file) = self.footer {
            choices
                .footers
                .insert(format, std::fs::read_to_string(&file).doing("read", &file)?);
        }
        choices.library_path |= self.library_path;
        choices.easybuild |= self.easybuild;
        choices.cray |= self.cray;
        Ok(())
    }
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let mut name = args.which.profile;
    if let Some(Action::Retire { version, remove }) = args.action {
        let version = match version.split_once('/') {
            Some((profile, version)) => {
                name = profile.parse()?;
                version
            }
            None => &version,
        };
        let profile = store.lock_profile(name.clone())?;
        Modules::of(&store, &profile)?.retire(&version.parse()?, remove)?;
        say(format!(
            "{name}/{version} is {}",
            if remove { "removed" } else { "retired" }
        ));
        return if context.json {
            print_json(&json!({"retired": version, "removed": remove}))
        } else {
            Ok(())
        };
    }

    let mut file = None;
    if args.dir.is_some() || !args.spack {
        let profile = store.lock_profile(name.clone())?;
        let mut modules = Modules::of(&store, &profile)?;
        let places = modules.remembered.places.iter().cloned();
        let known = places.max_by_key(|(_, format)| *format == args.format);
        if let Some((dir, format)) = args.dir.map(|dir| (dir, args.format)).or(known) {
            args.choices.apply(&mut modules.remembered, format)?;
            let dir = std::path::absolute(&dir).doing("find", &dir)?;
            file = Some(
                modules
                    .publish(dir, format, args.version)?
                    .display()
                    .to_string(),
            );
        }
    }
    let spack = args
        .spack
        .then(|| spack_packages(&store, &store.profile(name).current()?))
        .transpose()?;
    let Some(result) = spack.as_ref().or(file.as_ref()) else {
        return Err(
            CommandError::wrong_request("there is nowhere to write the module")
                .hint("pass --dir DIR, a folder that is on users' MODULEPATH"),
        );
    };
    match context.json {
        true => print_json(&json!({"path": file, "spack": spack})),
        false => print(result),
    }
}
