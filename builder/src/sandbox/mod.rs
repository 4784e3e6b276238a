//! Runs one program in unprivileged namespaces. Knows nothing of derivations.

mod filter;
mod init;
mod setup;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{PipeReader, Read};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Instant;

use nix::errno::Errno;
use nix::libc;
use nix::sched::CloneFlags;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rstore_core::{IoContext, Usage};

use crate::error::{Error, Result};
use setup::Setup;

#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    /// An empty folder, over which the new root is put together.
    pub mount_point: PathBuf,
    pub mounts: Vec<Mount>,
    pub links: BTreeMap<String, String>,
    pub files: BTreeMap<String, String>,
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub directory: String,
    /// Refuse network sockets by a filter, in place of a network namespace.
    pub socket_filter: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Mount {
    pub outside: PathBuf,
    pub inside: String,
    pub writable: bool,
}

/// A running sandbox. It dies with the thread that started it, and when dropped.
pub(crate) struct Sandbox {
    init: Option<Pid>,
    started: Instant,
}

pub(crate) struct Exit {
    /// As a shell gives it: 128 plus the signal, if one ended the program.
    pub status: i32,
    pub usage: Usage,
}

impl Sandbox {
    /// Starts the program with no terminal and no input. The pipe has all that it prints.
    pub fn start(request: &Request) -> Result<(Self, PipeReader)> {
        let (output, writer) = std::io::pipe().doing("make a pipe for", &request.mount_point)?;
        let nothing = File::open("/dev/null").doing("open", "/dev/null")?;
        Ok((
            Self::spawn(request, Some((nothing.into(), writer.into())))?,
            output,
        ))
    }

    /// Starts the program on the caller's own input and output.
    pub fn start_interactive(request: &Request) -> Result<Self> {
        Self::spawn(request, None)
    }

    fn spawn(request: &Request, streams: Option<(OwnedFd, OwnedFd)>) -> Result<Self> {
        let setup = Setup::new(request, streams.is_none())?;
        let (mut reports, reporter) =
            std::io::pipe().doing("make a pipe for", &request.mount_point)?;
        let mut namespaces = CloneFlags::CLONE_NEWUSER
            | CloneFlags::CLONE_NEWNS
            | CloneFlags::CLONE_NEWPID
            | CloneFlags::CLONE_NEWIPC
            | CloneFlags::CLONE_NEWUTS;
        namespaces.set(CloneFlags::CLONE_NEWNET, !request.socket_filter);
        let init = init::start(namespaces, &setup, streams, reporter.into()).map_err(refused)?;
        let sandbox = Self {
            init: Some(init),
            started: Instant::now(),
        };
        // The pipe closes without a word once the program has started.
        let mut report = [0; 8];
        if reports.read_exact(&mut report).is_ok() {
            let report = u64::from_ne_bytes(report);
            return Err(setup.explain((report >> 32) as usize, Errno::from_raw(report as i32)));
        }
        Ok(sandbox)
    }

    /// Takes every step but the last, which is to start a program.
    pub fn probe(socket_filter: bool) -> Result<()> {
        let request = Request {
            mount_point: PathBuf::from("/tmp"),
            argv: vec!["/nothing".to_owned()],
            directory: "/".to_owned(),
            socket_filter,
            ..Request::default()
        };
        match Self::start(&request) {
            Err(Error::Sandbox { step, .. }) if step.ends_with("/nothing") => Ok(()),
            other => other.map(drop),
        }
    }

    pub fn kill(&self) {
        if let Some(init) = self.init {
            let _ = kill(init, Signal::SIGKILL);
        }
    }

    /// When this returns, every process in the sandbox is gone: the kernel ends them all
    /// before it lets their init be waited for.
    pub fn wait(&mut self) -> Exit {
        let mut status = libc::SIGKILL;
        // SAFETY: `rusage` is plain integers, for which zero is a value.
        let mut used: libc::rusage = unsafe { std::mem::zeroed() };
        if let Some(init) = self.init.take() {
            // SAFETY: both pointers are to live locals. nix has no `wait4`.
            while Errno::result(unsafe { libc::wait4(init.as_raw(), &mut status, 0, &mut used) })
                == Err(Errno::EINTR)
            {}
        }
        let ms = |time: libc::timeval| (time.tv_sec * 1000 + time.tv_usec / 1000) as u64;
        let usage = Usage {
            wall_ms: self.started.elapsed().as_millis() as u64,
            cpu_ms: ms(used.ru_utime) + ms(used.ru_stime),
            peak_memory: (used.ru_maxrss as u64) << 10,
            ..Usage::default()
        };
        Exit {
            status: init::shell_status(status),
            usage,
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.kill();
        self.wait();
    }
}

/// The kernel does not say which namespace it refused, so each is tried in turn.
fn refused(errno: Errno) -> Error {
    const SETTINGS: [(CloneFlags, &str, &str); 6] = [
        (
            CloneFlags::CLONE_NEWUSER,
            "user",
            "ask for the sysctl user.max_user_namespaces above 0 (and kernel.unprivileged_userns_clone=1 \
             where it exists); a container must allow them too. Only building needs them",
        ),
        (
            CloneFlags::CLONE_NEWNS,
            "mount",
            "ask for the sysctl user.max_mnt_namespaces above 0",
        ),
        (
            CloneFlags::CLONE_NEWPID,
            "PID",
            "ask for the sysctl user.max_pid_namespaces above 0",
        ),
        (
            CloneFlags::CLONE_NEWIPC,
            "IPC",
            "ask for the sysctl user.max_ipc_namespaces above 0",
        ),
        (
            CloneFlags::CLONE_NEWUTS,
            "UTS",
            "ask for the sysctl user.max_uts_namespaces above 0",
        ),
        (
            CloneFlags::CLONE_NEWNET,
            "network",
            "ask for the sysctl user.max_net_namespaces above 0, or pass --socket-filter to keep \
             builds off the network by a seccomp filter",
        ),
    ];
    let found = SETTINGS.into_iter().find_map(|(flag, kind, hint)| {
        let errno = init::probe(CloneFlags::CLONE_NEWUSER | flag).err()?;
        let step = format!("make a {kind} namespace");
        (errno != Errno::EAGAIN).then_some(Error::Sandbox {
            step,
            errno: errno as i32,
            hint,
        })
    });
    found.unwrap_or(Error::Sandbox {
        step: "start a process".to_owned(),
        errno: errno as i32,
        hint: "check the limits on processes (`ulimit -u`) and memory",
    })
}
