use std::path::PathBuf;

use rstore_core::modules::{self, DefaultVersion, Format, Request, spack_packages};
use rstore_core::{IoContext, StoreName, disk, is_variable_name};
use serde_json::json;

use crate::error::Result;
use crate::notes::announce;
use crate::output::{print, print_json, say};
use crate::settings::context::Context;

/// Publish a profile as a module, which then follows its switches
#[derive(clap::Args)]
pub struct Args {
    /// The profile [default: default]
    #[arg(short, long, value_name = "NAME", global = true)]
    profile: Option<StoreName>,
    #[command(subcommand)]
    action: Option<Action>,
    /// Write DIR/NAME/VERSION
    #[arg(long, global = true)]
    dir: Option<PathBuf>,
    /// Lua for Lmod, Tcl for Environment Modules
    #[arg(long, default_value = "lua")]
    format: Syntax,
    /// This generation's version [default: the last one given, or the stack's, and -gN]
    #[arg(long, value_parser = modules::version_named)]
    version: Option<StoreName>,
    /// Print a packages.yaml of externals for Spack
    #[arg(long)]
    spack: bool,
    #[command(flatten)]
    choices: ChoiceFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Syntax {
    Lua,
    Tcl,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Remembered by the profile")]
struct ChoiceFlags {
    /// The module's name, which several profiles may share [default: the profile's]
    #[arg(long)]
    name: Option<StoreName>,
    /// The version that a bare `module load` gives, or `current` to follow this profile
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
    /// Forget all of these but the name first, and any other folder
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

fn variable(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((name, value)) if is_variable_name(name) => Ok((name.to_owned(), value.to_owned())),
        _ => Err("write NAME=VALUE, with a name of letters, digits and `_`".to_owned()),
    }
}

impl Args {
    fn request(self) -> Result<Request> {
        let flags = self.choices;
        let dir = self
            .dir
            .map(|dir| std::path::absolute(&dir).doing("find", &dir));
        Ok(Request {
            dir: dir.transpose()?,
            format: match self.format {
                Syntax::Lua => Format::Lua,
                Syntax::Tcl => Format::Tcl,
            },
            name: flags.name,
            version: self.version,
            default: flags.default.map(|version| match version.as_str() {
                "current" => DefaultVersion::Current,
                _ => DefaultVersion::Fixed(version),
            }),
            description: flags.description,
            load: flags.load,
            variables: flags.setenv,
            footer: flags
                .footer
                .map(|file| disk::read_text(&file).doing("read", &file))
                .transpose()?,
            library_path: flags.library_path,
            easybuild: flags.easybuild,
            cray: flags.cray,
            reset: flags.reset,
        })
    }
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    if let Some(Action::Retire {
        version: typed,
        remove,
    }) = args.action
    {
        let (version, changed) = modules::retire(&store, args.profile, &typed, remove)?;
        announce(&changed);
        say(format!(
            "{typed} is {}",
            if remove { "removed" } else { "retired" }
        ));
        return match context.json {
            true => print_json(&json!({"retired": version, "removed": remove})),
            false => Ok(()),
        };
    }
    let name = (args.profile.clone()).unwrap_or_else(|| StoreName::lossy("default"));
    let (wants_spack, mut file) = (args.spack, None);
    if args.dir.is_some() || !wants_spack {
        let changed =
            modules::publish(&store, &store.lock_profile(name.clone())?, &args.request()?)?;
        announce(&changed);
        file = changed.file.map(|file| file.display().to_string());
    }
    let spack = wants_spack.then(|| spack_packages(&store, &store.profile(name).current()?));
    let spack = spack.transpose()?;
    match context.json {
        true => print_json(&json!({"path": file, "spack": spack})),
        false => print(spack.or(file).unwrap_or_default()),
    }
}
