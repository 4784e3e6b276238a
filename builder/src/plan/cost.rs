//! What the work in a plan takes: time, downloads and room on the disk.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use bytesize::ByteSize;
use rstore_core::DerivationHash;
use rstore_derivations::{Graph, Kind, Sha256};

use crate::error::{Error, Result};
use crate::{Plan, Planner};

/// How much conda's packages grow when unpacked: as a rule, and at the least.
const GROWTH: u64 = 5;
const LEAST_GROWTH: u64 = 2;

/// A line of a dry run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Task {
    pub drv: DerivationHash,
    pub action: Action,
    pub estimate: Option<Duration>,
    /// Bytes to download, as far as they are known.
    pub download: u64,
    pub disk: Disk,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Build,
    Check,
    Fetch,
    Download,
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Build => "build",
            Self::Check => "check",
            Self::Fetch => "fetch",
            Self::Download => "download",
        })
    }
}

/// Estimated bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Disk {
    pub stays: u64,
    /// Free again once the build has ended.
    pub passing: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Total {
    pub time: Duration,
    /// The builds that `time` counts, and those that have no figure.
    pub timed: usize,
    pub untimed: usize,
    pub download: u64,
    pub disk: u64,
}

impl Total {
    pub fn of<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> Self {
        let (mut total, mut passing) = (Self::default(), 0);
        for task in tasks {
            total.time = total.time.saturating_add(task.estimate.unwrap_or_default());
            total.timed += usize::from(task.estimate.is_some());
            total.untimed += usize::from(task.action == Action::Build && task.estimate.is_none());
            total.download = total.download.saturating_add(task.download);
            total.disk = total.disk.saturating_add(task.disk.stays);
            passing = passing.max(task.disk.passing);
        }
        Self {
            disk: total.disk.saturating_add(passing),
            ..total
        }
    }

    /// Whether a user should hear of it before it starts.
    pub fn is_large(&self) -> bool {
        self.time >= Duration::from_secs(60) || self.download >= 50 << 20
    }
}

/// What the recipes of these builds say of a quicker way.
pub fn advice<'a, 't>(
    graph: &'a Graph,
    tasks: impl IntoIterator<Item = &'t Task>,
) -> impl Iterator<Item = &'a str> {
    let builds = tasks.into_iter().filter(|it| it.action == Action::Build);
    let said = builds.filter_map(|it| graph[it.drv].meta.get("quicker").map(String::as_str));
    BTreeSet::from_iter(said).into_iter()
}

impl Planner<'_> {
    fn files(&self, drv: DerivationHash) -> Vec<(Sha256, u64)> {
        match &self.graph[drv].kind {
            Kind::Download(it) => vec![(it.sha256, it.size.unwrap_or(0))],
            Kind::Conda(all) => {
                Vec::from_iter(all.iter().map(|it| (it.sha256, it.size.unwrap_or(0))))
            }
            Kind::Source(_) | Kind::Build(_) => Vec::new(),
        }
    }

    /// Leaves out the files that have been `counted`, since conda environments share packages.
    pub(super) fn download_size(
        &self,
        drv: DerivationHash,
        action: Action,
        counted: &mut BTreeSet<Sha256>,
    ) -> u64 {
        let folder = self.store.layout().downloads();
        let files = self
            .files(drv)
            .into_iter()
            .filter(|_| action == Action::Download);
        let absent = files
            .filter(|(hash, _)| counted.insert(*hash) && !folder.join(hash.to_string()).exists());
        absent.fold(0, |sum, (_, size)| sum.saturating_add(size))
    }

    fn packed_size(&self, drv: DerivationHash) -> u64 {
        self.files(drv)
            .iter()
            .fold(0, |sum, it| sum.saturating_add(it.1))
    }

    pub(super) fn disk(&self, drv: DerivationHash, action: Action, download: u64) -> Disk {
        let (stays, passing) = match (&self.graph[drv].kind, action) {
            (_, Action::Check) => (0, 0),
            (Kind::Build(build), Action::Build) => {
                let output = self.last_size(drv).unwrap_or(0);
                (
                    output,
                    build.resources.disk.unwrap_or(0).saturating_sub(output),
                )
            }
            (Kind::Conda(_), _) => {
                let size = self.packed_size(drv).saturating_mul(GROWTH);
                // They are unpacked, and then copied into the store.
                (size, if action == Action::Download { size } else { 0 })
            }
            _ => (self.packed_size(drv), 0),
        };
        Disk {
            stays: stays.saturating_add(download),
            passing,
        }
    }

    fn waits_for_a_build(&self, plan: &Plan, drv: DerivationHash) -> bool {
        let mut inputs = self.graph[drv].build_inputs().into_iter();
        inputs.any(|it| self.graph[it].as_build().is_some() && plan.steps[&it].output.is_none())
    }

    /// Refuses work that cannot fit. It counts only what is sure, since estimates may be too high.
    /// Each build looks again as it starts.
    pub(crate) fn require_room(&self, plan: &Plan, tasks: &[Task]) -> Result<()> {
        let root = self.store.layout().root();
        let sure = |task: &Task| match self.graph[task.drv].kind {
            Kind::Conda(_) => task.download.saturating_mul(1 + LEAST_GROWTH),
            _ => task.download,
        };
        // An unfinished build already has some of its room.
        let unfinished = self.store.roots().unfinished_builds().unwrap_or_default();
        let starts_here = |task: &&Task| {
            let is_begun = plan.steps[&task.drv]
                .key
                .is_some_and(|key| unfinished.contains(&key));
            self.settings.build_dir.is_none() && task.action == Action::Build && !is_begun
        };
        let builds = tasks.iter().filter(starts_here);
        // One whose inputs are yet to be built may turn out to be recorded, or in a cache.
        let builds = builds.filter(|it| !self.waits_for_a_build(plan, it.drv));
        let largest = builds
            .filter_map(|it| self.graph[it.drv].as_build()?.resources.disk)
            .max();
        let needed = tasks
            .iter()
            .map(sure)
            .fold(largest.unwrap_or(0), u64::saturating_add);
        require_free(root, needed, "this")
    }
}

/// Fails unless the disk of `folder` has what `user` needs.
pub(crate) fn require_free(folder: &Path, needed: u64, user: &str) -> Result<()> {
    // Some file systems report no size at all.
    let disk = nix::sys::statvfs::statvfs(folder)
        .ok()
        .filter(|it| it.blocks() > 0);
    match disk.map(|it| it.blocks_available().saturating_mul(it.fragment_size())) {
        Some(free) if free < needed => Err(Error::failed(
            format!(
                "{user} needs at least {} on the disk of {}, which has {} free",
                ByteSize(needed),
                folder.display(),
                ByteSize(free)
            ),
            "free some with `rstore gc --build-inputs`, or choose other disks with --store and --build-dir",
        )),
        _ => Ok(()),
    }
}

#[test]
fn outputs_add_up_and_work_directories_do_not() {
    let task = |action, estimate: Option<u64>, download, stays, passing| Task {
        drv: DerivationHash::of(&0),
        action,
        estimate: estimate.map(Duration::from_secs),
        download,
        disk: Disk { stays, passing },
    };
    let tasks = [
        task(Action::Download, None, 7, 40, 0),
        task(Action::Build, Some(50), 0, 2, 100),
        task(Action::Build, Some(20), 0, 3, 300),
        task(Action::Build, None, 0, 0, 0),
    ];
    let (time, timed, untimed) = (Duration::from_secs(70), 2, 1);
    assert_eq!(
        Total::of(&tasks),
        Total {
            time,
            timed,
            untimed,
            download: 7,
            disk: 345
        }
    );
    assert!(Total::of(&tasks).is_large() && !Total::of(&tasks[..2]).is_large());
}
