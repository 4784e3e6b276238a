//! A site's settings, from `config.toml` in the store.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::num::NonZeroUsize;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rstore_core::{Address, IoContext, Layout, disk};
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
    /// Writes `upstream` into the file, and leaves the rest of it as it is.
    pub fn save_upstream(&self, layout: &Layout, root: &Path) -> Result {
        let file = layout.config();
        if let Some(known) = &self.upstream {
            if layout
                .root()
                .join(known)
                .canonicalize()
                .is_ok_and(|it| it == root)
            {
                return Ok(());
            }
            let problem = format!("this store's upstream is already {}", known.display());
            return Err(CommandError::wrong_request(problem)
                .hint(format!("change `upstream` in {}", file.display())));
        }
        let rest = disk::if_present(fs::read_to_string(&file))
            .doing("read", &file)?
            .unwrap_or_default();
        // At the top, since a key that follows a table is that table's.
        let value = toml::Value::from(root.display().to_string());
        let text = format!(
            "upstream = {value}\n{}",
            rest.trim_start_matches('\u{feff}')
        );
        // It keeps its mode, since it may hold a cache's password.
        let mode = file.metadata().map_or(0o644, |found| found.mode() & 0o777);
        Ok(disk::replace(&file, |new| {
            let mut new = disk::create_file(new, mode)?;
            new.write_all(text.as_bytes()).and_then(|()| new.sync_all())
        })?)
    }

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
