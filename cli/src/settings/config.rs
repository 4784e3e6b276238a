//! A site's settings, from `config.toml` in the store.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rstore_core::{Address, IoContext, disk};
use serde::Deserialize;

use crate::error::{CommandError, Result};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub jobs: Option<NonZeroUsize>,
    pub cores: Option<NonZeroUsize>,
    pub build_dir: Option<PathBuf>,
    pub compiler_cache: bool,
    pub socket_filter: bool,
    /// Whose members all work in this store.
    pub group: Option<String>,
    /// How long a replaced generation is safe from `gc`.
    #[serde(with = "humantime_serde")]
    pub grace: Duration,
    /// A store to build on. A relative path starts from this one.
    pub upstream: Option<PathBuf>,
    pub caches: Vec<Address>,
    /// Public key files. A relative path starts from the store.
    pub trust: Vec<PathBuf>,
    pub mirrors: BTreeMap<Address, Vec<Address>>,
    /// The site's scripts for `rstore test`. A relative path starts from the store.
    pub tests: Vec<PathBuf>,
    pub slurm: SlurmConfig,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SlurmConfig {
    pub partition: Option<String>,
    pub account: Option<String>,
    /// The program, as the nodes see it.
    pub rstore: Option<PathBuf>,
    pub node_store: Option<PathBuf>,
    /// A command such as `ssh`, with which a rollout reaches nodes in place of jobs.
    pub remote_shell: Option<String>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let text = disk::if_present(fs::read_to_string(path)).doing("read", path)?;
        let text = text.unwrap_or_default();
        toml::from_str(&text).map_err(|error| {
            // Not TOML's own report, which would quote a line that may hold a password.
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            let line = before.split(|byte| *byte == b'\n').count();
            // Nor serde's, which would quote a value of the wrong type.
            let quoted = error.message().split_once(" \"");
            let around = quoted.and_then(|(kind, rest)| Some((kind, rest.rsplit_once('"')?.1)));
            let why = around.map_or(error.message().to_owned(), |(kind, rest)| {
                [kind, rest].concat()
            });
            CommandError::wrong_request(format!("{}:{line}: {why}", path.display()))
                .hint("mend that line; the manual's page on settings lists the keys")
        })
    }
}
