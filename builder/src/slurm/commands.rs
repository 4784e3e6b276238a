//! Running Slurm's commands, each within a time limit.

use std::ffi::OsStr;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use procfs::process::Process;

use crate::error::{Error, Result};
use crate::trace::Traced;

/// Twice as long as Slurm's commands wait for a message by default.
const PATIENCE: Duration = Duration::from_secs(20);
/// A site's filters can make a submission slow.
const SBATCH_PATIENCE: Duration = Duration::from_secs(60);

/// One of Slurm's commands, less a user's defaults that would hide a job or a node, or make
/// a submission anything but one job on this cluster that is not waited for.
pub(super) fn command(program: &str) -> Command {
    let of_daemon = in_prolog()
        .then(daemons_commands)
        .flatten()
        .map(|it| it.join(program));
    let mut command = Command::new(of_daemon.filter(|it| it.exists()).unwrap_or(program.into()));
    if program == "squeue" {
        command.env("SLURM_TIME_FORMAT", "%s");
    }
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

/// Whether this is part of a node's prolog or epilog, whose failure drains the node.
pub fn in_prolog() -> bool {
    std::env::var("SLURM_SCRIPT_CONTEXT").is_ok_and(|it| it.ends_with("_slurmd"))
}

/// A prolog has no `PATH`. Slurm's `bin` lies beside the `sbin` of the daemon that started it.
fn daemons_commands() -> Option<PathBuf> {
    let parent = |process: &Process| Process::new(process.stat().ok()?.ppid).ok();
    let ancestors = std::iter::successors(Process::myself().ok(), parent);
    let mut programs = ancestors.flat_map(|process| process.exe());
    let daemon = programs.find(|it| it.ends_with("slurmd") || it.ends_with("slurmstepd"))?;
    Some(daemon.parent()?.with_file_name("bin"))
}

/// Why one of Slurm's commands did not start.
pub(crate) fn not_started(program: &'static str, error: &std::io::Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => Error::NoSlurm(program),
        _ => Error::Slurm {
            program,
            said: error.to_string(),
        },
    }
}

/// Runs one of Slurm's commands on `input`, and ends it if it has not finished within `limit`.
pub(crate) fn output_within(
    program: &'static str,
    command: &mut Command,
    input: &str,
    limit: Duration,
) -> Result<Output> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let child = command.stderr(Stdio::piped()).traced().spawn();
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
pub(super) fn ask(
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
