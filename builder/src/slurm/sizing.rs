//! The CPUs, memory and time that a job asks for.

use rstore_core::DerivationHash;

use super::commands::ask;
use crate::Planner;
use crate::error::{Error, Result};

const MIB: u64 = 1 << 20;
/// Less work than this is not worth a wait in the queue.
const LARGE_MINUTES: u64 = 10;
const MOST_CPUS: u64 = 32;

#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    pub cpu_minutes: u64,
    /// MiB for one compile job.
    pub memory: u64,
}

/// What the smallest node of a partition can give a job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Size {
    pub cpus: u64,
    /// MiB.
    pub memory: u64,
    pub minutes: u64,
}

impl Cost {
    pub fn is_large(self) -> bool {
        self.cpu_minutes >= LARGE_MINUTES
    }
}

impl Planner<'_> {
    /// By the last build of that name, or else by the recipe's hints.
    pub(super) fn cost(&self, drv: DerivationHash) -> Cost {
        let build = self.graph[drv].as_build();
        let hints = build.map(|build| build.resources).unwrap_or_default();
        // What a compiler cache served says nothing of the next build.
        let earlier = self.last_provenance(drv).filter(|it| !it.compiler_cache);
        let earlier = earlier.map(|provenance| provenance.usage);
        let measured = earlier.map(|usage| usage.cpu_ms.max(usage.wall_ms) / 1000);
        let seconds = measured.or(hints.time.map(|time| time.as_secs()));
        let peak = earlier.map(|usage| usage.peak_memory / 4 * 5);
        Cost {
            cpu_minutes: seconds.unwrap_or(0) / 60 + 1,
            memory: peak.max(hints.memory).unwrap_or(0).div_ceil(MIB).max(1024),
        }
    }
}

impl Size {
    /// Of the named partitions, or else of the default one.
    pub fn available(partitions: Option<&str>) -> Result<Self> {
        let said = Self::rows()?;
        Self::smallest(&said, partitions).ok_or_else(|| Error::Slurm {
            program: "sinfo",
            said: format!(
                "there is no partition {}",
                partitions.unwrap_or("by default")
            ),
        })
    }

    pub fn rows() -> Result<String> {
        ask(
            "sinfo",
            ["--noheader", "--all", "--exact", "-o", "%P|%c|%m|%l"],
            "",
        )
    }

    pub fn smallest(rows: &str, partitions: Option<&str>) -> Option<Self> {
        let size = |row: &str| {
            let mut fields = row.split('|');
            let name = fields.next()?;
            let is_chosen = partitions.map_or(name.ends_with('*'), |list| {
                list.split(',').any(|one| one == name.trim_end_matches('*'))
            });
            let size = Self {
                cpus: fields.next()?.parse().ok()?,
                memory: fields.next()?.parse().ok()?,
                minutes: minutes(fields.next()?).unwrap_or(u64::MAX),
            };
            is_chosen.then_some(size)
        };
        rows.lines().filter_map(size).reduce(|a, b| Self {
            cpus: a.cpus.min(b.cpus),
            memory: a.memory.min(b.memory),
            minutes: a.minutes.min(b.minutes),
        })
    }

    /// A guess that is too short costs little, since the job goes on in a new one.
    pub fn needed(self, costs: &[Cost], cores: Option<u64>) -> Self {
        let work: u64 = costs.iter().map(|cost| cost.cpu_minutes).sum();
        let each = costs.iter().map(|cost| cost.memory).max().unwrap_or(1);
        // Slurm reports 1 MiB for nodes whose memory it does not schedule.
        let fit = if self.memory > 1 {
            self.memory / each
        } else {
            self.cpus
        };
        let cpus = cores.unwrap_or(
            work.div_ceil(2)
                .min(MOST_CPUS)
                .min(self.cpus)
                .min(fit)
                .max(1),
        );
        Self {
            cpus,
            memory: cpus.saturating_mul(each).min(self.memory),
            minutes: (work.saturating_mul(2) / cpus + 15).min(self.minutes),
        }
    }
}

/// Of a limit as sinfo prints it, `[[DAYS-]HOURS:]MINUTES:SECONDS`. None for `infinite`.
fn minutes(limit: &str) -> Option<u64> {
    let parts = limit.rsplit(['-', ':']).zip([0, 1, 60, 24 * 60]);
    parts
        .map(|(part, unit)| Some(u64::from(part.parse::<u32>().ok()?) * unit))
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: &str = "short*|64|256000|30:00\nlong|16|9000|2-12:00:00\nlong|128|512000|2-12:00:00\nany|8|1|infinite";

    #[test]
    fn a_job_fits_the_smallest_node_and_the_partitions_limit() {
        let llvm = [Cost {
            cpu_minutes: 120,
            memory: 2048,
        }];
        for (partition, expected) in [
            (None, (32, 65536, 22)),
            (Some("long"), (4, 8192, 75)),
            (Some("long,short"), (4, 8192, 30)),
            (Some("any"), (8, 1, 45)),
        ] {
            let size = Size::smallest(ROWS, partition).unwrap().needed(&llvm, None);
            assert_eq!((size.cpus, size.memory, size.minutes), expected);
        }
        assert_eq!(Size::smallest(ROWS, Some("lon")), None);
    }
}
