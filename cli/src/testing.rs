//! Trying a generation with its own test scripts and the site's, here or in a job.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use nix::unistd::{AccessFlags, access};
use rstore_builder::trial::{self, Trial};
use rstore_builder::{host, quoted_lines, slurm};
use rstore_core::{Environment, IoContext, Store, StoreName, disk};
use serde::{Deserialize, Serialize};

use crate::building::stop_on_signals;
use crate::context::Context;
use crate::error::{CommandError, Result};
use crate::output::{duration, joined};
use crate::slurm::{SbatchFlag, path_flag};

const SCRIPTS: &str = "share/rstore/tests";

#[derive(clap::Args)]
pub struct TestFlags {
    /// Also run this test script
    #[arg(long, value_name = "FILE")]
    script: Vec<PathBuf>,
    /// Fail a test that takes longer than this
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = humantime::parse_duration)]
    time_limit: Duration,
    /// Fail where no AMD GPU is in sight
    #[arg(long)]
    require_gpu: bool,
}

/// Where tests ran, and how they went.
#[derive(Serialize, Deserialize)]
pub struct Tested {
    pub host: String,
    pub gpus: Vec<String>,
    pub driver: Option<String>,
    pub tests: Vec<Trial>,
}

impl TestFlags {
    pub fn asks_for_tests(&self) -> bool {
        self.require_gpu || !self.script.is_empty()
    }

    pub fn for_jobs(&self) -> Result<Vec<String>> {
        let scripts = self.script.iter().map(|script| path_flag("script", script));
        let mut flags: Vec<String> = scripts.collect::<Result<_>>()?;
        flags.push(format!("--time-limit={}ms", self.time_limit.as_millis()));
        flags.extend(self.require_gpu.then(|| "--require-gpu".to_owned()));
        Ok(flags)
    }

    pub fn try_prefix(&self, context: &Context, prefix: &Path) -> Result<Tested> {
        let gpus = host::gpus();
        if self.require_gpu && gpus.is_empty() {
            return Err(CommandError::failed("no AMD GPU is in sight")
                .hint("ask Slurm for one with --sbatch, or see `rstore doctor`"));
        }
        let own = disk::names_in(&prefix.join(SCRIPTS))?;
        let own = own.iter().map(|name| prefix.join(SCRIPTS).join(name));
        let settled = context
            .config
            .tests
            .iter()
            .map(|file| context.root.join(file));
        // A script has a process group of its own, which Ctrl-C does not reach.
        let stop = Arc::default();
        stop_on_signals(&stop);
        let run = |script: PathBuf| {
            if script.is_file() && access(&script, AccessFlags::X_OK).is_err() {
                return Err(CommandError::wrong_request(format!(
                    "{} is not executable",
                    script.display()
                ))
                .hint("chmod +x it"));
            }
            let mut command = Command::new(std::path::absolute(&script).doing("find", &script)?);
            Environment::of(prefix)?.apply(&mut command, false);
            Ok(trial::run(command, &gpus, self.time_limit, &stop)?)
        };
        Ok(Tested {
            tests: own
                .chain(settled)
                .chain(self.script.clone())
                .map(run)
                .collect::<Result<_>>()?,
            host: host::name(),
            driver: host::driver(),
            gpus,
        })
    }

    /// Tries the current generation: in a job, if `sbatch` has any options.
    pub fn try_profile(
        &self,
        context: &Context,
        store: &Store,
        name: &StoreName,
        sbatch: &SbatchFlag,
    ) -> Result<Tested> {
        let generation = store.profile(name.clone()).current()?;
        store.hold(&generation.object)?;
        if sbatch.sbatch.is_empty() {
            return self.try_prefix(context, &store.path(&generation.object));
        }
        let mut srun = sbatch.site(context)?.srun("test", None, &[]);
        srun.args(["node", "test", &generation.object.to_string()]);
        srun.arg(path_flag("store", store.layout().root())?)
            .args(self.for_jobs()?);
        let said = srun.stderr(Stdio::inherit()).output();
        let said = said.map_err(|error| slurm::not_started("srun", &error))?;
        crate::node::answer(&said).ok_or_else(|| {
            CommandError::failed("the job did not run the tests")
                .hint("check --sbatch, and that the nodes share the store")
        })
    }
}

impl Tested {
    /// Each test's name, result and time.
    pub fn rows(&self) -> impl Iterator<Item = [String; 3]> {
        self.tests.iter().map(|test| {
            let took = duration(Duration::from_millis(test.milliseconds));
            [test.name.clone(), test.result.words().to_owned(), took]
        })
    }

    pub fn verdict(&self) -> Result {
        let bad: Vec<&Trial> = self
            .tests
            .iter()
            .filter(|test| test.result.is_bad())
            .collect();
        if bad.is_empty() {
            return Ok(());
        }
        let describe = |test: &&Trial| {
            let said = quoted_lines(&test.output);
            format!(
                "the test {} {}{said}",
                test.name,
                test.result.words().to_lowercase()
            )
        };
        Err(CommandError::failed(joined(bad.iter().map(describe), "\n"))
            .hint("`rstore doctor` examines the host and its GPUs"))
    }
}
