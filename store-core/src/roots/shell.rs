//! Shells that have activated a generation.
//!
//! `/proc` shows only the environment that a process started with, so such a shell takes a lease.

use std::fs;
use std::io::Write;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use nix::errno::Errno;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use super::host;
use crate::{Claim, Generation, IoContext, ObjectId, Result, Store, StoreName, disk};

/// `PF_FORKNOEXEC`, which marks a subshell.
const ONLY_FORKED: u64 = 0x40;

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

struct Status {
    is_zombie: bool,
    parent: i32,
    flags: u64,
    started: u64,
}

fn status(pid: i32) -> Option<Status> {
    let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The command's name comes before these, and may hold anything.
    let line = String::from_utf8_lossy(&line);
    let fields: Vec<&str> = line.rsplit_once(") ")?.1.split(' ').collect();
    Some(Status {
        is_zombie: *fields.first()? == "Z",
        parent: fields.get(1)?.parse().ok()?,
        flags: fields.get(6)?.parse().ok()?,
        started: fields.get(19)?.parse().ok()?,
    })
}

impl Shell {
    fn on_this_host(pid: i32, started: u64) -> Self {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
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
        let own = Path::new("/proc/self/fd/1");
        let is_pipe = own.metadata().is_ok_and(|it| it.file_type().is_fifo());
        let pipe = fs::read_link(own).ok().filter(|_| is_pipe);
        let mut pid = nix::unistd::getppid().as_raw();
        loop {
            let found = status(pid)?;
            let passes_on =
                pipe.is_some() && fs::read_link(format!("/proc/{pid}/fd/1")).ok() == pipe;
            if found.parent <= 1 || !(passes_on || found.flags & ONLY_FORKED != 0) {
                return Some(Self::on_this_host(pid, found.started));
            }
            pid = found.parent;
        }
    }

    /// None where this process cannot see it: from another host or container.
    pub(crate) fn has_ended(&self) -> Option<bool> {
        let here = Self::on_this_host(self.pid, self.started);
        if here.host == self.host && here.boot != self.boot {
            return Some(true);
        }
        (here == *self).then(|| match status(self.pid) {
            Some(found) => found.is_zombie || found.started != self.started,
            // `hidepid` hides other users' processes, but not from a signal.
            None => nix::sys::signal::kill(Pid::from_raw(self.pid), None) == Err(Errno::ESRCH),
        })
    }
}

impl Store {
    /// A profile's current generation, kept for as long as `shell` lives.
    ///
    /// It takes no lock, so that no login waits for a collection.
    pub fn activate(&self, profile: &StoreName, shell: &Shell) -> Result<Generation> {
        let profile = self.profile(profile.clone());
        loop {
            let generation = profile.current()?;
            // A read-only mount or a full disk must not keep a user from the toolchain.
            let _ = self.lease_to_shell(&generation.object, shell);
            // No switch runs beside a collection, so one that could retire it has yet to start.
            if profile.current_number()? == Some(generation.number) {
                return Ok(generation);
            }
        }
    }

    fn lease_to_shell(&self, id: &ObjectId, shell: &Shell) -> Result<()> {
        let folder = self.layout.leases();
        let owner = format!("@shell-{}-{}-", shell.host, nix::unistd::geteuid());
        // Each login would otherwise leave a file until the next collection.
        for name in disk::names_in(&folder)?
            .iter()
            .filter(|it| it.contains(&owner))
        {
            if let Some(Claim::Shell(earlier)) = Claim::read(&folder.join(name))
                && earlier.has_ended() == Some(true)
            {
                let _ = fs::remove_file(folder.join(name));
            }
        }
        let path = folder.join(format!("{id}{owner}{}", shell.pid));
        let text = serde_json::to_vec(&Claim::Shell(shell.clone())).doing("write", &path)?;
        let mut file = disk::create_file(&path, 0o644).doing("create", &path)?;
        // An empty lease would never end.
        let written = file.write_all(&text).doing("write", &path);
        written.inspect_err(|_| drop(fs::remove_file(&path)))
    }
}

#[test]
fn a_shell_has_ended_only_where_that_can_be_seen() {
    let pid = std::process::id() as i32;
    let own = Shell::on_this_host(pid, status(pid).unwrap().started);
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
