//! A generation's own test scripts and the site's, here or in a job.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use nix::unistd::{AccessFlags, access};
use rstore_core::{Environment, IoContext, ObjectId, Store, StoreName, disk};
use serde::{Deserialize, Serialize};

use super::script::{self, Trial};
use crate::error::{Error, Result};
use crate::slurm::{self, FEW_MINUTES, Site, path_flag};
use crate::{host, quoted_lines};

const SCRIPTS: &str = "share/rstore/tests";

/// What to run besides a generation's own tests, and how.
pub struct Tests {
    /// From this store's settings. Another host reads its own.
    pub of_site: Vec<PathBuf>,
    pub scripts: Vec<PathBuf>,
    /// For each script.
    pub time_limit: Duration,
    pub require_gpu: bool,
    /// Run as if there were no GPU, since other people's jobs have them.
    pub spare_gpus: bool,
    /// Called as the scripts start, for a flag that ends them: Ctrl-C does not reach their groups.
    pub stopper: fn() -> Arc<AtomicBool>,
}

/// Where tests ran, and how they went.
#[derive(Serialize, Deserialize)]
pub struct Tested {
    pub host: String,
    pub gpus: Vec<String>,
    pub driver: Option<String>,
    pub tests: Vec<Trial>,
    /// What staging a release could not rule out, such as a driver that is unknown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cautions: Vec<String>,
}

impl Tests {
    /// As `try_on`, for the current generation.
    pub fn try_profile(
        &self,
        store: &Store,
        name: &StoreName,
        job: Option<&Site>,
    ) -> Result<Tested> {
        self.try_on(store, &store.profile(name.clone()).current()?.object, job)
    }

    /// Tries a generation, which need not be current: in a job, or else here.
    /// `Tested::verdict` says whether it passed.
    pub fn try_on(&self, store: &Store, object: &ObjectId, job: Option<&Site>) -> Result<Tested> {
        store.roots().hold_usable(object)?;
        let Some(site) = job else {
            return self.try_object(store, object);
        };
        // The job reads the same settings.
        let count = self.all(&store.path(object))?.len() as u64;
        let mut srun = site
            .on_this_cluster()?
            .srun("test", self.minutes(count).saturating_add(FEW_MINUTES));
        srun.args(["node", "test", &object.to_string()]);
        srun.arg(path_flag("store", store.layout().root())?)
            .args(self.flags()?);
        let said = srun.stderr(Stdio::inherit()).output();
        let said = said.map_err(|error| slurm::not_started("srun", &error))?;
        slurm::answer(&said).ok_or_else(|| {
            Error::failed(
                "the job did not run the tests",
                "check --sbatch, and that the nodes share the store",
            )
        })
    }

    pub(crate) fn try_object(&self, store: &Store, object: &ObjectId) -> Result<Tested> {
        let prefix = store.path(object);
        let gpus = if self.spare_gpus {
            Vec::new()
        } else {
            host::gpus()
        };
        if self.require_gpu && gpus.is_empty() {
            let hint = "ask Slurm for one with --sbatch, or see `rstore doctor`";
            return Err(Error::failed("no AMD GPU is in sight", hint));
        }
        let (environment, stop) = (Environment::of(&prefix)?, (self.stopper)());
        let run = |script: PathBuf| {
            if script.is_file() && access(&script, AccessFlags::X_OK).is_err() {
                let problem = format!("{} is not executable", script.display());
                return Err(Error::wrong_request(problem, "chmod +x it"));
            }
            let mut command = Command::new(std::path::absolute(&script).doing("find", &script)?);
            environment.apply(&mut command, false);
            command.envs(self.spare_gpus.then_some(("ROCR_VISIBLE_DEVICES", "")));
            script::run(command, &gpus, self.time_limit, &stop)
        };
        Ok(Tested {
            tests: self
                .all(&prefix)?
                .into_iter()
                .map(run)
                .collect::<Result<_>>()?,
            host: host::name(),
            driver: host::driver(),
            gpus,
            cautions: Vec::new(),
        })
    }

    pub(crate) fn all(&self, prefix: &Path) -> Result<Vec<PathBuf>> {
        let own = disk::names_in(&prefix.join(SCRIPTS))?;
        let own = own.iter().map(|name| prefix.join(SCRIPTS).join(name));
        Ok(own
            .chain(self.of_site.clone())
            .chain(self.scripts.clone())
            .collect())
    }

    /// The longest that so many scripts can take.
    pub(crate) fn minutes(&self, count: u64) -> u64 {
        const A_YEAR: u64 = 365 * 24 * 60;
        self.time_limit
            .as_secs()
            .saturating_mul(count)
            .div_ceil(60)
            .min(A_YEAR)
    }

    /// The same request, for an rstore on another host.
    pub(crate) fn flags(&self) -> Result<Vec<String>> {
        let scripts = self.scripts.iter().map(|it| path_flag("script", it));
        let mut flags: Vec<String> = scripts.collect::<Result<_>>()?;
        flags.push(format!("--time-limit={}ms", self.time_limit.as_millis()));
        flags.extend(self.require_gpu.then(|| "--require-gpu".to_owned()));
        Ok(flags)
    }
}

impl Tested {
    pub fn verdict(&self) -> Result<()> {
        let bad = self.tests.iter().filter(|test| test.result.is_bad());
        let bad = Vec::from_iter(bad.map(|test| {
            let (how, said) = (
                test.result.words().to_lowercase(),
                quoted_lines(&test.output),
            );
            format!("the test {} {how}{said}", test.name)
        }));
        match bad.is_empty() {
            true => Ok(()),
            false => Err(Error::failed(
                bad.join("\n"),
                "`rstore doctor` examines the host and its GPUs",
            )),
        }
    }
}
