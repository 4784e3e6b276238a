//! The options with which a site's jobs are submitted.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::commands::command;
use super::nodes::Node;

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

impl Site {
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

    /// For a job that needs no GPU, and so should not wait for one.
    pub(crate) fn without_gpus(&self) -> Self {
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
        Self {
            arguments,
            ..self.clone()
        }
    }

    /// The partitions that jobs will go to, if not the default one.
    pub(super) fn chosen_partition(&self) -> Option<String> {
        let mut words = self.arguments.iter().map(String::as_str);
        let mut chosen = self.partition.as_deref();
        while let Some(word) = words.next() {
            chosen = match word {
                "-p" | "--partition" => words.next(),
                _ => word
                    .strip_prefix("--partition=")
                    .or(word.strip_prefix("-p"))
                    .or(chosen),
            };
        }
        let chosen = chosen.map(str::to_owned);
        chosen.or_else(|| std::env::var("SBATCH_PARTITION").ok())
    }

    /// A command that runs rstore once, as a job of its own, and passes on its output.
    pub(crate) fn srun(&self, name: &str, node: Option<&Node>, options: &[String]) -> Command {
        let mut srun = command("srun");
        srun.args(["--nodes=1", "--ntasks=1", "--quiet"])
            .arg(format!("--job-name=rstore-{name}"))
            .args(node.map(|node| format!("--nodelist={}", node.name)))
            // Left to the default, a job may ask for all of a node's memory, and wait for it.
            .args(node.and_then(|node| self.memory(node.memory.min(1024))))
            .args(options)
            .args(self.options(node.map(|node| node.partitions.join(",")).as_deref()))
            .arg("--")
            .arg(&self.rstore)
            .stdin(Stdio::null());
        if node.is_some() {
            // Inside an allocation, srun would start a step there.
            srun.env_remove("SLURM_JOB_ID").env_remove("SLURM_JOBID");
        }
        srun
    }
}
