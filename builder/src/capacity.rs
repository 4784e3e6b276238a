//! Sharing the machine's cores and memory between running builds.

use std::fs::{self, File};
use std::io::Write;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard};

use nix::sys::stat::Mode;
use rstore_core::{IoContext, Result, disk};

pub(crate) struct Capacity {
    cores: usize,
    memory: LazyLock<u64>,
    in_use: Mutex<InUse>,
}

#[derive(Default)]
struct InUse {
    builds: usize,
    memory: u64,
}

/// One build's place among those running.
pub(crate) struct Share<'a> {
    capacity: &'a Capacity,
    memory_per_job: u64,
    /// The jobs that its running script was granted, which cannot be taken back.
    jobs: usize,
}

impl Capacity {
    pub fn new(cores: usize) -> Self {
        Self {
            cores,
            memory: LazyLock::new(|| memory_limit().unwrap_or(1 << 50)),
            in_use: Mutex::default(),
        }
    }

    pub fn join(&self, memory_per_job: Option<u64>) -> Share<'_> {
        self.in_use().builds += 1;
        Share {
            capacity: self,
            // One job always runs, so more than all would change nothing.
            memory_per_job: memory_per_job.map_or(0, |bytes| bytes.min(*self.memory)),
            jobs: 0,
        }
    }

    fn in_use(&self) -> MutexGuard<'_, InUse> {
        self.in_use.lock().expect("no holder panics")
    }
}

impl Share<'_> {
    /// Grows as other builds end, and shrinks only after `release`.
    pub fn cores(&mut self) -> usize {
        let mut in_use = self.capacity.in_use();
        let mut jobs = self.capacity.cores / in_use.builds;
        let others = in_use.memory - self.memory();
        if let Some(per_job) = NonZeroU64::new(self.memory_per_job) {
            let all = *self.capacity.memory;
            let free = (all / in_use.builds as u64).min(all.saturating_sub(others));
            jobs = jobs.min((free / per_job) as usize);
        }
        self.jobs = self.jobs.max(jobs).max(1);
        in_use.memory = others + self.memory();
        self.jobs
    }

    /// Says that its jobs have ended.
    pub fn release(&mut self) {
        self.capacity.in_use().memory -= self.memory();
        self.jobs = 0;
    }

    fn memory(&self) -> u64 {
        self.jobs as u64 * self.memory_per_job
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.release();
        self.capacity.in_use().builds -= 1;
    }
}

/// A pipe of tokens in GNU make's protocol, through which a running phase gets more cores.
pub(crate) struct Jobserver {
    pipe: File,
    granted: usize,
}

impl Jobserver {
    pub fn create(path: &Path) -> Result<Self> {
        disk::remove_tree(path)?;
        nix::unistd::mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR).doing("create", path)?;
        let pipe = File::options()
            .read(true)
            .write(true)
            .open(path)
            .doing("open", path)?;
        // A client's first job needs no token.
        Ok(Self { pipe, granted: 1 })
    }

    pub fn grow_to(&mut self, cores: usize) {
        // No more than a pipe is sure to hold, so this never waits.
        let more = cores.min(4096).saturating_sub(self.granted);
        if more > 0 && self.pipe.write_all(&vec![b'+'; more]).is_ok() {
            self.granted += more;
        }
    }
}

/// The least of the machine's memory and the limits of this process's control groups.
fn memory_limit() -> Option<u64> {
    let machine = field("/proc/meminfo", "MemTotal:").map(|kib| kib << 10);
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let files = groups.lines().flat_map(|line| -> Vec<PathBuf> {
        let (top, file, group) = match line.splitn(3, ':').collect::<Vec<&str>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => return Vec::new(),
        };
        let upwards = Path::new(group.trim_start_matches('/')).ancestors();
        upwards
            .map(|group| Path::new(top).join(group).join(file))
            .collect()
    });
    let limits = files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
    limits.chain(machine).min()
}

/// How many processes the kernel has killed for want of memory, in any control group.
pub(crate) fn out_of_memory_kills() -> Option<u64> {
    field("/proc/vmstat", "oom_kill ")
}

fn field(file: &str, name: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    value.split_whitespace().next()?.parse().ok()
}

#[test]
fn builds_that_start_one_after_another_fit_in_memory_together() {
    let capacity = Capacity {
        memory: LazyLock::new(|| 16),
        ..Capacity::new(64)
    };
    let mut first = capacity.join(Some(2));
    assert_eq!(first.cores(), 8);
    let mut second = capacity.join(Some(1));
    assert_eq!([first.cores(), second.cores()], [8, 1]);
    first.release();
    assert_eq!([first.cores(), second.cores()], [4, 8]);
    drop(first);
    assert_eq!(second.cores(), 16);
}
