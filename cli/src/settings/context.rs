//! What every command starts from: the store, the site's settings and the recipe options.

use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;

use rstore_builder::host::{self, loaded_stores};
use rstore_builder::{Error, Mirrors, Settings, slurm};
use rstore_core::{Layout, Policy, Store, StoreName, disk};
use rstore_derivations::{GfxSet, Options};

use crate::error::{CommandError, Result};
use crate::output::{say, shell_line};
use crate::settings::config::Config;

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct GlobalArgs {
    /// The store [default: $RSTORE_ROOT, else $XDG_DATA_HOME/rstore]
    #[arg(long, global = true, value_name = "DIR")]
    store: Option<PathBuf>,
    /// GPU targets, such as gfx90a,gfx1100 [default: $RSTORE_GFX, else the recipe's]
    #[arg(long, global = true, value_name = "LIST")]
    gfx: Vec<String>,
    /// Set an option of the recipe file
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Print the result as one JSON document
    #[arg(long, global = true)]
    json: bool,
    /// Trace decisions, requests, locks and commands on standard error
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

pub struct Context {
    args: GlobalArgs,
    pub root: PathBuf,
    pub config: Config,
    pub json: bool,
    /// In place of the command line's, once a profile has added those that it keeps.
    pub settled_options: OnceLock<Options>,
}

pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn gfx_set(text: &str) -> Result<GfxSet> {
    if !text.trim().eq_ignore_ascii_case("native") {
        return Ok(text.parse()?);
    }
    let found = host::native_gfx()?;
    say(format!("note: --gfx native is {found}"));
    Ok(found)
}

impl Context {
    /// `in_a_job` names the profile for what users run with its module loaded, whose store need not be theirs.
    pub fn new(args: GlobalArgs, needs_config: bool, in_a_job: Option<&StoreName>) -> Result<Self> {
        let data_home =
            variable("XDG_DATA_HOME").or_else(|| Some(env::home_dir()?.join(".local/share")));
        let root = args.store.clone().or_else(|| variable("RSTORE_ROOT"));
        let loaded = in_a_job.and_then(|profile| {
            loaded_stores().find(|root| Layout::new(root).profile(profile).is_symlink())
        });
        let root = root
            .or(loaded)
            .or(data_home.map(|home| home.join("rstore")))
            .ok_or_else(|| {
                CommandError::wrong_request("there is no home folder to keep a store in")
                    .hint("pass --store DIR")
            })?;
        Ok(Self {
            config: match needs_config {
                true => Config::read(&Layout::new(&root).config())?,
                false => Config::default(),
            },
            json: args.json,
            settled_options: OnceLock::new(),
            root,
            args,
        })
    }

    pub fn store(&self) -> Result<Store> {
        let mut store = Store::open(&self.root)?;
        if let Some(name) = &self.config.group {
            store.share_with(host::group_named(name)?)?;
        }
        if let Some(upstream) = &self.config.upstream {
            store.set_upstream(&store.layout().root().join(upstream))?;
        }
        Ok(store)
    }

    /// For a user who has named no store and built nothing, that of a loaded module.
    pub fn store_in_use(&self) -> Result<Store> {
        let is_named = self.args.store.is_some() || variable("RSTORE_ROOT").is_some();
        let own = disk::names_in(&Layout::new(&self.root).objects()).unwrap_or_default();
        match loaded_stores()
            .next()
            .filter(|_| !is_named && own.is_empty())
        {
            Some(root) => Ok(Store::open(&root)?),
            None => self.store(),
        }
    }

    /// For commands that only look or tidy, which must not take any folder for an empty store.
    pub fn existing_store(&self) -> Result<Store> {
        if Store::would_be_new(&self.root)? {
            say(format!("note: the store at {} is new", self.root.display()));
        }
        self.store()
    }

    pub fn was_given_options(&self) -> bool {
        !self.args.gfx.is_empty() || !self.args.set.is_empty()
    }

    pub fn options(&self) -> Result<Options> {
        if let Some(options) = self.settled_options.get() {
            return Ok(options.clone());
        }
        let mut options = Options::default();
        let flag = (!self.args.gfx.is_empty()).then(|| self.args.gfx.join(","));
        let gfx = flag.or_else(|| Some(variable("RSTORE_GFX")?.to_string_lossy().into_owned()));
        options.gfx = gfx.as_deref().map(gfx_set).transpose()?;
        for setting in &self.args.set {
            let (key, value) = setting.split_once('=').ok_or_else(|| {
                CommandError::wrong_request(format!("--set {setting} has no value"))
                    .hint("write KEY=VALUE, as in --set llvm=prebuilt")
            })?;
            options.set.insert(key.to_owned(), value.to_owned());
        }
        Ok(options)
    }

    /// The site's settings, before any flag of one command.
    pub fn settings(&self) -> Settings {
        Settings {
            jobs: self.config.jobs,
            cores: self.config.cores,
            build_dir: self.config.build_dir.clone(),
            compiler_cache: self.config.compiler_cache,
            socket_filter: self.config.socket_filter,
            mirrors: Mirrors {
                prefixes: self.config.mirrors.clone(),
                ..Mirrors::default()
            },
            ..Settings::default()
        }
    }

    /// What the site's settings and Slurm say of collecting, before any flag.
    pub fn policy(&self) -> Policy<'static> {
        Policy {
            grace: self.config.grace,
            job_has_ended: Box::new(slurm::ended_jobs()),
            ..Policy::default()
        }
    }

    /// Adds the next step, where that takes this command's flags.
    pub fn explain(&self, error: Error) -> CommandError {
        match &error {
            Error::NotBuilt { typed } => {
                CommandError::failed(&error).hint(self.command_line(&["build", typed]))
            }
            _ => error.into(),
        }
    }

    /// A command line with the store and options of this one, for a hint.
    pub fn command_line(&self, words: &[&str]) -> String {
        let store = self
            .args
            .store
            .iter()
            .map(|store| ("--store", store.display().to_string()));
        let gfx = self.args.gfx.iter().map(|gfx| ("--gfx", gfx.clone()));
        let set = self
            .args
            .set
            .iter()
            .map(|setting| ("--set", setting.clone()));
        let kept = self
            .settled_options
            .get()
            .into_iter()
            .flat_map(|it| &it.kept);
        let kept = kept.map(|(name, value)| ("--set", format!("{name}={value}")));
        let flags = store
            .chain(gfx)
            .chain(kept)
            .chain(set)
            .flat_map(|(flag, value)| [flag.to_owned(), value]);
        let words = words.iter().map(ToString::to_string).chain(flags);
        shell_line(words)
    }
}
