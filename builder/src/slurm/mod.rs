//! Slurm as the distributed engine. It is reached only through its own commands, and no
//! shell ever reads a name or an argument that a user gave.

mod batch;
mod journal;
mod nodes;
mod queue;
mod sizing;
mod submission;
mod submit;

use std::ffi::OsStr;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::error::{Error, Result};
pub use journal::{Ending, Journal};
pub use nodes::{Node, nodes};
pub use queue::{cluster, ended_jobs, has_ended, hides_jobs, present_jobs, requeue};
pub use submission::{FILE_PATIENCE, JobState, Submission, Submitted};

/// Twice as long as Slurm's commands wait for a message by default.
const PATIENCE: Duration = Duration::from_secs(20);
/// A site's filters can make a submission slow.
const SBATCH_PATIENCE: Duration = Duration::from_secs(60);

/// How a site wants its jobs submitted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Site {
    pub partition: Option<String>,
    pub account: Option<String>,
    /// For `sbatch` and `srun`. They come last, so they overrule rstore's own.
    pub arguments: Vec<String>,
    /// The program, as the nodes see it.
    pub rstore: PathBuf,
}

impl Site {
    fn options(&self, partition: Option<&str>) -> Vec<String> {
        let partition = partition.or(self.partition.as_deref());
        let partition = partition.map(|name| format!("--partition={name}"));
        let account = self.account.iter().map(|name| format!("--account={name}"));
        let chosen = partition.into_iter().chain(account);
        chosen.chain(self.arguments.iter().cloned()).collect()
    }

    /// None if the user has asked for memory, since Slurm refuses two ways of asking.
    fn memory(&self, mib: u64) -> Option<String> {
        let is_asked = self.arguments.iter().any(|word| word.starts_with("--mem"));
        (!is_asked).then(|| format!("--mem={mib}M"))
    }

    /// For a job that needs no GPU, and so should not wait for one.
    pub fn without_gpus(&self) -> Self {
        let mut words = self.arguments.iter();
        let mut arguments = Vec::new();
        while let Some(word) = words.next() {
            let starts = ["-G", "--gpu", "--gres", "--cpus-per-gpu", "--mem-per-gpu"];
            if !starts.iter().any(|start| word.starts_with(start)) {
                arguments.push(word.clone());
            } else if word == "-G" || (word.starts_with("--") && !word.contains('=')) {
                words.next();
            }
        }
        Self {
            arguments,
            ..self.clone()
        }
    }

    /// The partitions that jobs will go to, if not the default one.
    fn chosen_partition(&self) -> Option<String> {
        let mut words = self.arguments.iter().map(String::as_str);
        let mut chosen = self.partition.as_deref();
        while let Some(word) = words.next() {
            chosen = match word {
                "-p" | "--partition" => words.next(),
                _ => word
                    .strip_prefix("--partition=")
                    .or(word.strip_prefix("-p"))
                    .or(chosen),
            };
        }
        let chosen = chosen.map(str::to_owned);
        chosen.or_else(|| std::env::var("SBATCH_PARTITION").ok())
    }

    /// A command that runs rstore once, as a job of its own, and passes on its output.
    pub fn srun(&self, name: &str, node: Option<&Node>, options: &[String]) -> Command {
        let mut srun = command("srun");
        srun.args(["--nodes=1", "--ntasks=1", "--quiet"])
            .arg(format!("--job-name=rstore-{name}"))
            .args(node.map(|node| format!("--nodelist={}", node.name)))
            // Left to the default, a job may ask for all of a node's memory, and wait for it.
            .args(node.and_then(|node| self.memory(node.memory.min(1024))))
            .args(options)
            .args(self.options(node.map(|node| node.partitions.join(",")).as_deref()))
            .arg("--")
            .arg(&self.rstore)
            .stdin(Stdio::null());
        if node.is_some() {
            // Inside an allocation, srun would start a step there.
            srun.env_remove("SLURM_JOB_ID").env_remove("SLURM_JOBID");
        }
        srun
    }
}

/// One of Slurm's commands, less a user's defaults that would hide a job or a node, or make
/// a submission anything but one job on this cluster that is not waited for.
fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    for name in [
        "SBATCH_ARRAY_INX",
        "SBATCH_CLUSTERS",
        "SBATCH_WAIT",
        "SLURM_CLUSTERS",
    ] {
        command.env_remove(name);
    }
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with("SQUEUE_") || name.starts_with("SINFO_") || name.starts_with("SCANCEL_")
        {
            command.env_remove(&*name);
        }
    }
    command
}

/// Why one of Slurm's commands did not start.
pub fn not_started(program: &'static str, error: &std::io::Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => Error::NoSlurm(program),
        _ => Error::Slurm {
            program,
            said: error.to_string(),
        },
    }
}

/// Runs one of Slurm's commands on `input`, and ends it if it has not finished within `limit`.
pub fn output_within(
    program: &'static str,
    command: &mut Command,
    input: &str,
    limit: Duration,
) -> Result<Output> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let child = command.stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| not_started(program, &error))?;
    let (pid, input) = (Pid::from_raw(child.id() as i32), input.to_owned());
    let (sender, finished) = mpsc::channel();
    // Never joined, since a command that is stuck in the kernel outlasts any signal.
    std::thread::spawn(move || {
        // One that refuses its arguments does not read, and says why.
        let _ = (child.stdin.take()).map(|mut to| to.write_all(input.as_bytes()));
        sender.send(child.wait_with_output())
    });
    let Ok(output) = finished.recv_timeout(limit) else {
        // With a site's wrapper, the group holds the real command. `srun` leads no group, and
        // needs a signal that lets it give up its job.
        let _ = killpg(pid, Signal::SIGKILL).or_else(|_| kill(pid, Signal::SIGTERM));
        return Err(Error::SlurmSilent { program, limit });
    };
    output.map_err(|error| not_started(program, &error))
}

/// What a command prints, given `input`.
fn ask(
    program: &'static str,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    input: &str,
) -> Result<String> {
    let mut command = command(program);
    // Ctrl-C is for rstore, which must learn the ID of a job in order to cancel it.
    std::os::unix::process::CommandExt::process_group(command.args(arguments), 0);
    let limit = if program == "sbatch" {
        SBATCH_PATIENCE
    } else {
        PATIENCE
    };
    let output = output_within(program, &mut command, input, limit)?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        return Err(Error::Slurm { program, said });
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[test]
fn a_command_that_hangs_is_given_up_whether_or_not_it_reads() {
    let run = |script: &str, input: &str, limit: Duration| {
        output_within(
            "squeue",
            Command::new("sh").args(["-c", script]),
            input,
            limit,
        )
    };
    assert_eq!(run("cat", "said", Duration::MAX).unwrap().stdout, b"said");
    for input in [String::new(), "x".repeat(1 << 20)] {
        let hung = run("exec sleep 600", &input, Duration::from_millis(20));
        assert!(matches!(hung, Err(Error::SlurmSilent { .. })));
    }
}
