//! The options with which a site's jobs are submitted.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::commands::{ask, command};
use super::nodes::Node;
use super::queue;
use super::sizing::Size;
use crate::error::{Error, Result};

/// What a short job asks for, and the least that a longer one on a node makes do with.
pub(crate) const FEW_MINUTES: u64 = 5;

/// How a site wants its jobs submitted.
#[derive(Clone, Debug, Default)]
pub struct Site {
    pub partition: Option<String>,
    pub account: Option<String>,
    /// For `sbatch` and `srun`. They come last, so they overrule rstore's own.
    pub arguments: Vec<String>,
    /// The program, as the nodes see it.
    pub rstore: PathBuf,
}

/// The partitions' time limits.
pub(crate) struct Limits(String);

impl Limits {
    /// If Slurm does not say, `srun` will say why.
    pub fn now() -> Self {
        Self(Size::rows().unwrap_or_default())
    }

    fn allow(&self, partitions: Option<&str>, minutes: u64) -> u64 {
        Size::smallest(&self.0, partitions).map_or(minutes, |most| most.minutes.min(minutes))
    }
}

impl Site {
    /// The same, with its jobs kept on this cluster, where the store is.
    pub(crate) fn on_this_cluster(&self) -> Result<Self> {
        let federation = ask("scontrol", ["show", "federation"], "")?;
        self.confined(&federation, queue::cluster)
    }

    fn confined(&self, federation: &str, here: impl FnOnce() -> Option<String>) -> Result<Self> {
        let mut site = self.clone();
        match self.given(&["-M", "--clusters", "--cluster"]) {
            Some(named) if Some(named) == here().as_deref() => {}
            Some(_) => {
                return Err(Error::wrong_request(
                    "rstore cannot follow jobs on another cluster",
                    "leave out --clusters, and run this on that cluster",
                ));
            }
            // Only in a federation, since the option needs an accounting database.
            None => {
                let own = federation
                    .lines()
                    .find_map(|it| it.strip_prefix("Self:")?.split(':').next());
                site.arguments
                    .extend(own.map(|name| format!("--clusters={}", name.trim())));
            }
        }
        Ok(site)
    }

    /// The user's last value for the option that has these names.
    fn given(&self, names: &[&str]) -> Option<&str> {
        let mut words = self.arguments.iter().map(String::as_str);
        let mut value = None;
        while let Some(word) = words.next() {
            let attached = |name: &&str| match name.starts_with("--") {
                true => word.strip_prefix(name)?.strip_prefix('='),
                false => word.strip_prefix(name),
            };
            value = match names.contains(&word) {
                true => words.next(),
                false => names.iter().find_map(attached).or(value),
            };
        }
        value
    }

    pub(super) fn options(&self, partition: Option<&str>) -> Vec<String> {
        let partition = partition.or(self.partition.as_deref());
        let partition = partition.map(|name| format!("--partition={name}"));
        let account = self.account.iter().map(|name| format!("--account={name}"));
        let chosen = partition.into_iter().chain(account);
        chosen.chain(self.arguments.iter().cloned()).collect()
    }

    /// None if the user has asked for memory, since Slurm refuses two ways of asking.
    pub(super) fn memory(&self, mib: u64) -> Option<String> {
        let is_asked = self.arguments.iter().any(|word| word.starts_with("--mem"));
        (!is_asked).then(|| format!("--mem={mib}M"))
    }

    pub(crate) fn has_reservation(&self) -> bool {
        self.given(&["--reservation"]).is_some()
    }

    /// For a job that needs no GPU, and so should not wait for one. None if it asks for none.
    pub(crate) fn without_gpus(&self) -> Option<Self> {
        let mut words = self.arguments.iter();
        let mut arguments = Vec::new();
        while let Some(word) = words.next() {
            let starts = ["-G", "--gpu", "--gres", "--cpus-per-gpu", "--mem-per-gpu"];
            if !starts.iter().any(|start| word.starts_with(start)) {
                arguments.push(word.clone());
            } else if word == "-G" || (word.starts_with("--") && !word.contains('=')) {
                words.next();
            }
        }
        (arguments != self.arguments).then(|| Self {
            arguments,
            ..self.clone()
        })
    }

    /// The partitions that jobs will go to, if not the default one.
    pub(super) fn chosen_partition(&self) -> Option<String> {
        let chosen = self
            .given(&["-p", "--partition"])
            .or(self.partition.as_deref());
        chosen
            .map(str::to_owned)
            .or_else(|| std::env::var("SBATCH_PARTITION").ok())
    }

    /// The partitions to try in turn for a job on this node, each with as many of `minutes` as it
    /// allows. Under `EnforcePartLimits=ALL`, one closed partition has a job that names them all refused.
    pub(crate) fn places_on(
        &self,
        node: &Node,
        minutes: u64,
        limits: &Limits,
    ) -> Vec<(String, u64)> {
        let lists = match (self.given(&["-p", "--partition"]), &node.partitions[..]) {
            (Some(chosen), _) => vec![chosen.to_owned()],
            (None, [one]) => vec![one.clone()],
            (None, all) => [&[all.join(",")], all].concat(),
        };
        let allowed = |list: String| {
            let minutes = limits.allow(Some(&list), minutes);
            (list, minutes)
        };
        lists.into_iter().map(allowed).collect()
    }

    /// A command that runs rstore on any node, for as many of `minutes` as the partition allows.
    pub(crate) fn srun(&self, name: &str, minutes: u64) -> Command {
        let minutes = Limits::now().allow(self.chosen_partition().as_deref(), minutes);
        self.srun_with(name, vec![format!("--time={minutes}")], None)
    }

    /// A command that runs rstore on this node, unless no core is free within `wait` seconds.
    pub(crate) fn srun_on(
        &self,
        node: &Node,
        partition: &str,
        name: &str,
        minutes: u64,
        wait: u64,
    ) -> Command {
        let mut options = vec![
            format!("--nodelist={}", node.name),
            format!("--immediate={wait}"),
            format!("--time={minutes}"),
            // The folder that the user stands in need not be on the nodes.
            "--chdir=/".to_owned(),
        ];
        // Slurm then shortens the job to fit a QOS's limit, or a gap between other jobs.
        if minutes > FEW_MINUTES && self.given(&["-t", "--time"]).is_none() {
            options.push(format!("--time-min={FEW_MINUTES}"));
        }
        // Left to the default, a job may ask for all of a node's memory, and wait for it.
        options.extend(self.memory(node.memory.min(1024)));
        let mut srun = self.srun_with(name, options, Some(partition));
        // Inside an allocation, srun would start a step there.
        srun.env_remove("SLURM_JOB_ID").env_remove("SLURM_JOBID");
        srun
    }

    fn srun_with(&self, name: &str, options: Vec<String>, partition: Option<&str>) -> Command {
        let mut srun = command("srun");
        srun.args(["--nodes=1", "--ntasks=1", "--quiet"])
            .arg(format!("--job-name=rstore-{name}"))
            .args(options)
            .args(self.options(partition))
            .arg("--")
            .arg(&self.rstore)
            .stdin(Stdio::null());
        srun
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(arguments: &str) -> Site {
        let arguments = arguments.split_whitespace().map(String::from).collect();
        Site {
            arguments,
            ..Site::default()
        }
    }

    #[test]
    fn an_option_is_found_however_it_is_written() {
        for typed in [
            "-t 9",
            "-t9",
            "--time 9",
            "--time=9",
            "-t1 --time=9 --time-min=2 --tmp 3",
        ] {
            assert_eq!(site(typed).given(&["-t", "--time"]), Some("9"), "{typed}");
        }
        assert_eq!(site("--time-min 2").given(&["-t", "--time"]), None);
    }

    #[test]
    fn in_a_federation_jobs_stay_on_this_cluster() {
        let federation = "Federation: both\nSelf:       east:10.0.0.1:6817 ID:1 FedState:ACTIVE Features:\nSibling:    west:10.0.0.2:6817 ID:2";
        let arguments = |typed: &str, federation: &str| {
            let site = site(typed).confined(federation, || Some("east".to_owned()));
            site.ok().map(|site| site.arguments.join(" "))
        };
        assert_eq!(
            arguments("-p a", federation).unwrap(),
            "-p a --clusters=east"
        );
        assert_eq!(arguments("-p a", "").unwrap(), "-p a");
        assert_eq!(arguments("-M east", federation).unwrap(), "-M east");
        for typed in ["-Mwest", "--clusters=east,west", "--cluster all"] {
            assert_eq!(arguments(typed, federation), None, "{typed}");
        }
    }

    #[test]
    fn a_nodes_partitions_are_tried_together_and_then_singly_within_their_limits() {
        let node = &super::super::nodes::parse("n|idle|1|debug\nn|idle|1|long")[0];
        let limits = Limits("debug|2|1|10:00\nlong*|2|1|infinite".to_owned());
        let places = |typed| format!("{:?}", site(typed).places_on(node, 30, &limits));
        assert_eq!(
            places(""),
            r#"[("debug,long", 10), ("debug", 10), ("long", 30)]"#
        );
        assert_eq!(places("-p long"), r#"[("long", 30)]"#);
    }

    #[test]
    fn only_the_request_for_gpus_is_taken_off() {
        let plain = site("-G 1 -q high --gres=gpu:1 --gpus-per-node 2 -Aapps").without_gpus();
        assert_eq!(plain.unwrap().arguments, ["-q", "high", "-Aapps"]);
        assert!(site("-q high").without_gpus().is_none());
    }
}
