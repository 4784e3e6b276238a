//! Shells that have activated a generation.
//!
//! `/proc` shows only the environment that a process started with, so such a shell takes a lease.

use std::fs;

use nix::errno::Errno;
use nix::unistd::Pid;
use procfs::ProcResult;
use procfs::process::{FDTarget, Process, Stat, StatFlags};
use serde::{Deserialize, Serialize};

use super::host;
use crate::StoreName;

/// One process, told from any other that had or will have its ID.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shell {
    pub host: StoreName,
    pub pid: i32,
    boot: String,
    namespace: String,
    /// In clock ticks since the boot.
    started: u64,
}

fn status(pid: i32) -> Option<Stat> {
    Process::new(pid).ok()?.stat().ok()
}

/// The inode of the pipe that is a process's standard output.
fn output_pipe(process: ProcResult<Process>) -> Option<u64> {
    match process.ok()?.fd_from_fd(1).ok()?.target {
        FDTarget::Pipe(inode) => Some(inode),
        _ => None,
    }
}

impl Shell {
    fn on_this_host(pid: i32, started: u64) -> Self {
        let boot = procfs::sys::kernel::random::boot_id().unwrap_or_default();
        let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        Self {
            host: host(),
            pid,
            boot: boot.trim().to_owned(),
            namespace: namespace.display().to_string(),
            started,
        }
    }

    /// The process that will evaluate what this one prints: the nearest ancestor that is neither
    /// a subshell nor a wrapper that writes to the same pipe.
    pub fn reading_output() -> Option<Self> {
        let pipe = output_pipe(Process::myself());
        let mut pid = nix::unistd::getppid().as_raw();
        loop {
            let found = status(pid)?;
            let passes_on = pipe.is_some() && output_pipe(Process::new(pid)) == pipe;
            let is_subshell = found.flags & StatFlags::PF_FORKNOEXEC.bits() != 0;
            if found.ppid <= 1 || !(passes_on || is_subshell) {
                return Some(Self::on_this_host(pid, found.starttime));
            }
            pid = found.ppid;
        }
    }

    /// None where this process cannot see it: from another host or container.
    pub(crate) fn has_ended(&self) -> Option<bool> {
        let here = Self::on_this_host(self.pid, self.started);
        if here.host == self.host && here.boot != self.boot {
            return Some(true);
        }
        (here == *self).then(|| match status(self.pid) {
            Some(found) => found.state == 'Z' || found.starttime != self.started,
            // `hidepid` hides other users' processes, but not from a signal.
            None => nix::sys::signal::kill(Pid::from_raw(self.pid), None) == Err(Errno::ESRCH),
        })
    }
}

#[test]
fn a_shell_has_ended_only_where_that_can_be_seen() {
    let pid = std::process::id() as i32;
    let own = Shell::on_this_host(pid, status(pid).unwrap().starttime);
    let changed = |change: fn(&mut Shell)| {
        let mut shell = own.clone();
        change(&mut shell);
        shell.has_ended()
    };
    assert_eq!(changed(|_| ()), Some(false));
    assert_eq!(changed(|shell| shell.started += 1), Some(true));
    assert_eq!(changed(|shell| shell.pid = i32::MAX), Some(true));
    assert_eq!(changed(|shell| shell.boot.push('0')), Some(true));
    assert_eq!(changed(|shell| shell.namespace.push('0')), None);
    assert_eq!(changed(|shell| shell.host = StoreName::lossy("far")), None);
}
