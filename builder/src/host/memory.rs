//! The memory that this process may use, and the kernel's kills for want of it.

use procfs::process::Process;
use procfs::{Current, Meminfo, ProcessCGroup};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Each hierarchy's top and this process's group in it, with its files of limits and of kills.
fn groups() -> Vec<(&'static Path, PathBuf, &'static str, &'static str)> {
    let listed = Process::myself().and_then(|it| it.cgroups());
    let group = |group: ProcessCGroup| {
        let (top, limit, kills) = match &group.controllers[..] {
            [] => ("/sys/fs/cgroup", "memory.max", "memory.events"),
            [only] if only == "memory" => (
                "/sys/fs/cgroup/memory",
                "memory.limit_in_bytes",
                "memory.oom_control",
            ),
            _ => return None,
        };
        let path = group.pathname.trim_start_matches('/').into();
        Some((Path::new(top), path, limit, kills))
    };
    listed.into_iter().flatten().filter_map(group).collect()
}

/// The least of the machine's memory and the limits of this process's control groups.
pub(crate) fn limit() -> Option<u64> {
    let machine = Meminfo::current().ok().map(|it| it.mem_total);
    let groups = groups();
    let files = groups.iter().flat_map(|(top, group, file, _)| {
        group
            .ancestors()
            .map(move |group| top.join(group).join(file))
    });
    let limits = files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
    limits.chain(machine).min()
}

static OWN_COUNT: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let mut files = groups()
        .into_iter()
        .map(|(top, group, _, file)| top.join(group).join(file));
    files.find(|file| field(file, "oom_kill ").is_some())
});

/// Counts kills from the moment that it is made.
pub(crate) struct Kills(Option<u64>);

impl Kills {
    pub fn from_now() -> Self {
        let file = OWN_COUNT.as_deref().unwrap_or(Path::new("/proc/vmstat"));
        Self(field(file, "oom_kill "))
    }

    /// Without a control group, the machine's count has to do, which may be of a stranger's.
    pub fn any(&self) -> bool {
        Self::from_now().0 > self.0
    }

    pub fn any_in_own_group(&self) -> bool {
        OWN_COUNT.is_some() && self.any()
    }
}

fn field(file: &Path, name: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    value.split_whitespace().next()?.parse().ok()
}
