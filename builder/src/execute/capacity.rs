//! Sharing the machine's cores and memory between running builds.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroU64;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use nix::sys::stat::Mode;
use rstore_core::{IoContext, Result, disk};

pub(crate) struct Capacity {
    /// What the builds share out.
    pub cores: usize,
    /// What they may never have more of together. Above `cores` only for more jobs than cores.
    limit: usize,
    memory: LazyLock<u64>,
    in_use: Mutex<InUse>,
    freed: Condvar,
}

#[derive(Default)]
struct InUse {
    builds: usize,
    /// With those that are about to join.
    expected: usize,
    cores: usize,
    memory: u64,
    /// The builds that are in their phases, and not in a check.
    timed: u32,
    /// Runs as many times slower as there are of those, and was last set at `ticked`.
    clock: Duration,
    ticked: Option<Instant>,
}

impl InUse {
    /// Must come before each change to `timed`.
    fn tick(&mut self) -> Duration {
        let now = Instant::now();
        let since = now - self.ticked.replace(now).unwrap_or(now);
        self.clock += since / self.timed.max(1);
        self.clock
    }
}

/// One build's place among those running.
pub(crate) struct Share<'a> {
    capacity: &'a Capacity,
    memory_per_job: u64,
    /// What its running script was told it has, which cannot be taken back.
    promised: usize,
    jobs: usize,
    lap_began: Option<Duration>,
}

impl Capacity {
    pub fn new(cores: usize, limit: usize) -> Self {
        Self {
            cores,
            limit,
            memory: LazyLock::new(|| crate::host::memory::limit().unwrap_or(1 << 50)),
            in_use: Mutex::default(),
            freed: Condvar::new(),
        }
    }

    pub fn expect(&self, builds: usize) {
        self.in_use().expected = builds;
    }

    pub fn join(&self, memory_per_job: Option<u64>) -> Share<'_> {
        self.in_use().builds += 1;
        Share {
            capacity: self,
            // One job always runs, so more than all would change nothing.
            memory_per_job: memory_per_job.map_or(0, |bytes| bytes.min(*self.memory)),
            promised: 0,
            jobs: 0,
            lap_began: None,
        }
    }

    fn in_use(&self) -> MutexGuard<'_, InUse> {
        self.in_use.lock().expect("no holder panics")
    }
}

impl Share<'_> {
    /// Waits until a core is free, and returns those for the next script. None once `stop` says so.
    pub fn acquire(&mut self, stop: impl Fn() -> bool) -> Option<usize> {
        self.release();
        let capacity = self.capacity;
        let mut in_use = capacity.in_use();
        while in_use.cores >= capacity.limit {
            if stop() {
                return None;
            }
            let waited = capacity
                .freed
                .wait_timeout(in_use, Duration::from_millis(100));
            in_use = waited.expect("no holder panics").0;
        }
        self.promised = self.due(&in_use);
        self.hold(self.promised, &mut in_use);
        Some(self.promised)
    }

    /// Hands out more tokens as other builds end, and takes spare ones back as they start.
    pub fn adjust(&mut self, jobserver: &mut Jobserver) {
        let mut in_use = self.capacity.in_use();
        let jobs = jobserver.resize(self.due(&in_use).max(self.promised));
        self.hold(jobs, &mut in_use);
    }

    /// From now on it has a part of the time that passes.
    pub fn timed(mut self) -> Self {
        let mut in_use = self.capacity.in_use();
        self.lap_began = Some(in_use.tick());
        in_use.timed += 1;
        self
    }

    /// Its part since it was last asked.
    pub fn lap(&mut self) -> Duration {
        let now = self.capacity.in_use().tick();
        let began = self.lap_began.as_mut();
        began.map_or(Duration::ZERO, |began| now - std::mem::replace(began, now))
    }

    /// Says that its script has ended.
    pub fn release(&mut self) {
        self.hold(0, &mut self.capacity.in_use());
    }

    /// Its fair part, as far as that is free.
    fn due(&self, in_use: &InUse) -> usize {
        let builds = in_use.builds.max(in_use.expected);
        let free = self.capacity.limit - (in_use.cores - self.jobs);
        let mut jobs = (self.capacity.cores / builds).min(free);
        if let Some(per_job) = NonZeroU64::new(self.memory_per_job) {
            let (all, others) = (*self.capacity.memory, in_use.memory - self.memory());
            let free = (all / builds as u64).min(all.saturating_sub(others));
            jobs = jobs.min((free / per_job) as usize);
        }
        jobs.max(1)
    }

    fn hold(&mut self, jobs: usize, in_use: &mut InUse) {
        if jobs < self.jobs {
            self.capacity.freed.notify_all();
        }
        in_use.cores = in_use.cores - self.jobs + jobs;
        in_use.memory -= self.memory();
        self.jobs = jobs;
        in_use.memory += self.memory();
    }

    fn memory(&self) -> u64 {
        self.jobs as u64 * self.memory_per_job
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.release();
        let mut in_use = self.capacity.in_use();
        in_use.tick();
        in_use.timed -= u32::from(self.lap_began.is_some());
        in_use.builds -= 1;
    }
}

/// A pipe of tokens in GNU make's protocol, through which a running phase gets more cores.
pub(crate) struct Jobserver {
    pipe: File,
    granted: usize,
}

impl Jobserver {
    pub fn create(path: &Path, cores: usize) -> Result<Self> {
        disk::remove_tree(path)?;
        nix::unistd::mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR).doing("create", path)?;
        let pipe = File::options()
            .read(true)
            .write(true)
            .custom_flags(nix::libc::O_NONBLOCK)
            .open(path)
            .doing("open", path)?;
        // A client's first job needs no token.
        let mut jobserver = Self { pipe, granted: 1 };
        jobserver.resize(cores);
        Ok(jobserver)
    }

    /// Returns what is granted now, since tokens that are in use cannot be taken back.
    fn resize(&mut self, cores: usize) -> usize {
        let mut tokens = vec![b'+'; cores.abs_diff(self.granted)];
        if cores > self.granted {
            self.granted += self.pipe.write(&tokens).unwrap_or(0);
        } else if cores < self.granted {
            self.granted -= self.pipe.read(&mut tokens).unwrap_or(0);
        }
        self.granted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cores(share: &mut Share<'_>) -> Option<usize> {
        share.acquire(|| true)
    }

    #[test]
    fn builds_that_start_one_after_another_fit_in_memory_together() {
        let capacity = Capacity {
            memory: LazyLock::new(|| 16),
            ..Capacity::new(64, 64)
        };
        let mut first = capacity.join(Some(2));
        assert_eq!(cores(&mut first), Some(8));
        let mut second = capacity.join(Some(1));
        assert_eq!(cores(&mut second), Some(1));
        assert_eq!([cores(&mut first), cores(&mut second)], [Some(4), Some(8)]);
        drop(first);
        assert_eq!(cores(&mut second), Some(16));
    }

    #[test]
    fn a_late_build_gets_only_what_is_free_or_spare() {
        let (capacity, folder) = (Capacity::new(4, 4), tempfile::tempdir().unwrap());
        capacity.expect(2);
        let mut long = capacity.join(None);
        assert_eq!(cores(&mut long), Some(2));
        let mut tokens = Jobserver::create(&folder.path().join("tokens"), 2).unwrap();
        capacity.expect(1);
        long.adjust(&mut tokens);
        assert_eq!(long.jobs, 4);

        let mut late = [(); 3].map(|()| capacity.join(None));
        assert_eq!(cores(&mut late[0]), None);
        long.adjust(&mut tokens);
        assert_eq!(late.each_mut().map(cores), [Some(1), Some(1), None]);
    }
}
