//! One test script, which may hang on a sick GPU.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use rstore_core::IoContext;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::execute::log::tail;

/// How a script says that it compiled its program, and had no GPU to run it on.
const ONLY_COMPILED: i32 = 77;
/// With that status, a last line that starts so says that the host lacks a tool for it.
const SKIPPED: &str = "skipped:";
const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    PassedWithoutGpu,
    OnlyCompiled,
    Skipped,
    Failed,
    TimedOut,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub name: String,
    pub result: Verdict,
    pub milliseconds: u64,
    /// Its last lines.
    pub output: Vec<String>,
}

impl Verdict {
    pub fn is_bad(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::PassedWithoutGpu => "passed, with no GPU",
            Self::OnlyCompiled => "only compiled: no GPU",
            Self::Skipped => "skipped: a tool is missing",
            Self::Failed => "FAILED",
            Self::TimedOut => "FAILED: out of time",
        }
    }
}

/// Runs a script in an empty folder. `gpus` are the processors that it may use.
pub(super) fn run(
    mut script: Command,
    gpus: &[String],
    limit: Duration,
    stop: &AtomicBool,
) -> Result<Trial> {
    let path = Path::new(script.get_program()).to_owned();
    let scratch = tempfile::tempdir().doing("create a folder in", std::env::temp_dir())?;
    let (folder, log) = (scratch.path().join("work"), scratch.path().join("log"));
    fs::create_dir(&folder).doing("create", &folder)?;
    // A file, since a process that is stuck in the driver would keep a pipe open.
    let output = File::create(&log).doing("create", &log)?;
    script
        .stderr(output.try_clone().doing("open", &log)?)
        .stdout(output);
    script
        .stdin(Stdio::null())
        .current_dir(folder)
        .process_group(0);
    let mut child = script
        .env("RSTORE_GPUS", gpus.join(","))
        .spawn()
        .doing("run", &path)?;

    let started = Instant::now();
    let status = loop {
        match child.try_wait().doing("run", &path)? {
            None if started.elapsed() < limit && !stop.load(Ordering::Relaxed) => {
                std::thread::sleep(POLL)
            }
            status => break status,
        }
    };
    // It is not waited for: not even this ends a process inside the driver.
    let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
    if stop.load(Ordering::Relaxed) {
        return Err(Error::Cancelled);
    }
    let output = tail(&log)?;
    let is_skipped = output.last().is_some_and(|line| line.starts_with(SKIPPED));
    Ok(Trial {
        name: path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        result: match (status.map(|status| status.code()), gpus.is_empty()) {
            (None, _) => Verdict::TimedOut,
            (Some(Some(0)), false) => Verdict::Passed,
            (Some(Some(0)), true) => Verdict::PassedWithoutGpu,
            (Some(Some(ONLY_COMPILED)), _) if is_skipped => Verdict::Skipped,
            (Some(Some(ONLY_COMPILED)), true) => Verdict::OnlyCompiled,
            _ => Verdict::Failed,
        },
        milliseconds: started.elapsed().as_millis() as u64,
        output,
    })
}
