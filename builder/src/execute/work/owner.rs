//! Who is working in a directory. It goes by the directory's name, since locks may cover one host.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::unistd::Pid;
use rstore_core::BuildKey;

const PULSE: Duration = Duration::from_secs(2);
const SILENCE: Duration = Duration::from_secs(20);

/// Equal only where process IDs mean the same.
static MACHINE: LazyLock<String> = LazyLock::new(|| {
    let boot = fs::read("/proc/sys/kernel/random/boot_id").ok();
    let namespace = fs::read_link("/proc/self/ns/pid").ok();
    let namespace = namespace.map(|link| link.display().to_string());
    BuildKey::of(&(crate::host::name(), boot, namespace)).to_string()[..10].to_owned()
});

/// Written as `MACHINE.PID.SERIAL`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Owner {
    machine: String,
    process: i32,
    serial: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Life {
    Alive,
    Dead,
    /// Most likely dead. If it is only suspended, its sandbox may still write.
    Silent,
}

impl Owner {
    pub fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self {
            machine: MACHINE.clone(),
            process: Pid::this().as_raw(),
            serial: NEXT.fetch_add(1, Ordering::Relaxed),
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '.');
        Some(Self {
            machine: parts.next().filter(|it| it.len() == 10)?.to_owned(),
            process: parts.next()?.parse().ok().filter(|pid| *pid > 0)?,
            serial: parts.next()?.parse().ok()?,
        })
    }

    /// Watches its pulse in `folder` if need be, which takes no clock that hosts must agree on.
    pub fn life(&self, folder: &Path, on_wait: impl FnOnce(), stop: impl Fn() -> bool) -> Life {
        let is_gone = || {
            let process = Pid::from_raw(self.process);
            self.machine == *MACHINE && nix::sys::signal::kill(process, None) == Err(Errno::ESRCH)
        };
        if is_gone() {
            return Life::Dead;
        }
        on_wait();
        let beat = || (folder.exists(), fs::read(pulse_file(folder)).ok());
        let (first, started) = (beat(), Instant::now());
        while started.elapsed() < SILENCE {
            std::thread::sleep(Duration::from_millis(100));
            if is_gone() {
                return Life::Dead;
            }
            if beat() != first || stop() {
                return Life::Alive;
            }
        }
        Life::Silent
    }
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}.{}", self.machine, self.process, self.serial)
    }
}

fn pulse_file(folder: &Path) -> PathBuf {
    folder.join("owner")
}

/// Shows other hosts that a directory is in use, until it is dropped.
pub(super) struct Pulse(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Pulse {
    pub fn start(folder: &Path) -> Self {
        let (file, (sender, dropped)) = (pulse_file(folder), mpsc::channel());
        let beat = move || drop(fs::write(&file, rstore_core::disk::random_name()));
        beat();
        let thread = std::thread::spawn(move || {
            while dropped.recv_timeout(PULSE) == Err(mpsc::RecvTimeoutError::Timeout) {
                beat();
            }
        });
        Self(Some((sender, thread)))
    }

    pub fn end(self, folder: &Path) {
        drop(self);
        let _ = fs::remove_file(pulse_file(folder));
    }
}

impl Drop for Pulse {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
