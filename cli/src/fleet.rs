//! Asking many nodes the same thing, each in a Slurm job of its own.
//!
//! One allocation of all would wait until every node had a free core at the same moment.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::time::Duration;

use rstore_builder::slurm::{self, Node, Site};
use serde::de::DeserializeOwned;

use crate::context::Context;
use crate::error::{CommandError, Result};
use crate::node::answer;
use crate::output::joined;
use crate::slurm::{SbatchFlag, path_flag};

#[derive(clap::Args)]
pub struct FleetFlags {
    /// The nodes, such as 'n[1-64]'. `status` and `undo` take all by default
    #[arg(long, value_name = "LIST")]
    pub nodes: Option<String>,
    /// The store on each node, with %n for the node's name [default: the path of this one]
    #[arg(long, value_name = "DIR")]
    node_store: Option<String>,
    /// Nodes to ask at a time
    #[arg(long, value_name = "N", default_value = "64")]
    fanout: NonZeroUsize,
    /// Give up on a node that has had no free core for this long
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = humantime::parse_duration)]
    wait: Duration,
    #[command(flatten)]
    sbatch: SbatchFlag,
}

pub struct Fleet<'a> {
    pub nodes: Vec<Node>,
    /// For the jobs, whose environment other users cannot read.
    pub variables: Vec<(&'static str, String)>,
    flags: &'a FleetFlags,
    site: Site,
    store_flag: String,
}

/// A node's answer, or what it or Slurm said in place of one.
pub type Answer<T> = std::result::Result<T, String>;

impl<'a> Fleet<'a> {
    pub fn new(context: &Context, flags: &'a FleetFlags) -> Result<Self> {
        let store = flags
            .node_store
            .as_ref()
            .or(context.config.slurm.node_store.as_ref());
        Ok(Self {
            site: flags.sbatch.site(context)?,
            nodes: slurm::nodes(flags.nodes.as_deref())?,
            variables: Vec::new(),
            store_flag: path_flag("store", store.map_or(context.root.clone(), Into::into))?,
            flags,
        })
    }

    /// Runs `rstore node` on each node, with its `arguments`. The answers are in the nodes' order.
    pub fn ask<T: DeserializeOwned + Send>(
        &self,
        arguments: impl Fn(&Node) -> Vec<String> + Sync,
    ) -> Vec<Answer<T>> {
        let mut answers: Vec<Answer<T>> = self.nodes.iter().map(|_| Err(String::new())).collect();
        let waiting = Mutex::new(self.nodes.iter().zip(&mut answers));
        let next = || waiting.lock().expect("no holder panics").next();
        std::thread::scope(|scope| {
            for _ in 0..self.flags.fanout.get().min(self.nodes.len()) {
                scope.spawn(|| {
                    while let Some((node, answer)) = next() {
                        *answer = self.ask_one(node, &arguments(node));
                    }
                });
            }
        });
        answers
    }

    fn ask_one<T: DeserializeOwned>(&self, node: &Node, arguments: &[String]) -> Answer<T> {
        if let Some(why) = &node.unavailable {
            return Err(why.clone());
        }
        // The folder that the user stands in need not be on the nodes.
        let mut options = vec!["--chdir=/".to_owned()];
        options.push(format!("--immediate={}", self.flags.wait.as_secs().max(2)));
        let mut site = self.site.clone();
        // Only staging runs tests, or takes long.
        let mut limit = Duration::from_hours(12);
        if arguments[0] != "stage" {
            site = site.without_gpus();
            options.push("--time=5".to_owned());
            limit = Duration::from_mins(10);
        }
        let mut srun = site.srun(&arguments[0], Some(node), &options);
        srun.envs(self.variables.clone())
            .arg("node")
            .args(arguments)
            .arg(self.store_flag.replace("%n", &node.name));
        let limit = self.flags.wait.saturating_add(limit);
        let said =
            slurm::output_within("srun", &mut srun, "", limit).map_err(|it| it.to_string())?;
        answer(&said).ok_or_else(|| complaint(&String::from_utf8_lossy(&said.stderr)))
    }

    /// All the answers, or an error that names each node without one.
    pub fn require<T>(&self, answers: Vec<Answer<T>>, summary: &str) -> Result<Vec<T>> {
        let failed = self.nodes.iter().zip(&answers);
        let failed: Vec<String> = failed
            .filter_map(|(node, answer)| Some(format!("{}: {}", node.name, answer.as_ref().err()?)))
            .collect();
        match failed.is_empty() {
            true => Ok(answers.into_iter().flatten().collect()),
            false => Err(CommandError::failed(format!(
                "{summary}\n{}",
                joined(failed, "\n")
            ))),
        }
    }
}

/// rstore's error without the progress before it or srun's echo after it, or else all.
fn complaint(said: &str) -> String {
    let own = said.lines().skip_while(|line| !line.starts_with("error: "));
    let own: Vec<&str> = own.filter(|line| !line.starts_with("srun: ")).collect();
    match own.is_empty() {
        true if said.trim().is_empty() => "its job ended without an answer".to_owned(),
        true => joined(said.lines(), "\n  "),
        false => own.join("\n  ").replacen("error: ", "", 1),
    }
}
