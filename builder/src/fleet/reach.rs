//! Asking many nodes the same thing, each in a Slurm job of its own.
//!
//! One allocation of all would wait until every node had a free core at the same moment.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::slurm::{self, Node, Site, answer, path_flag};

/// Which nodes are meant, and how to reach them.
pub struct Access {
    /// A list such as `n[1-64]`, or else all.
    pub nodes: Option<String>,
    /// Each node's, with `%n` for its name.
    pub store: PathBuf,
    pub site: Site,
    /// Nodes to ask at a time.
    pub fanout: NonZeroUsize,
    /// For a free core.
    pub wait: Duration,
    /// For the nodes' environment, which other users cannot read.
    pub variables: Vec<(&'static str, String)>,
}

/// A node's answer, or what it or Slurm said in place of one.
pub type Answer<T> = Result<T, String>;

pub struct Answers<T>(pub Vec<(Node, Answer<T>)>);

impl<T> Answers<T> {
    pub fn given(&self) -> impl Iterator<Item = (&Node, &T)> {
        self.0
            .iter()
            .filter_map(|(node, answer)| Some((node, answer.as_ref().ok()?)))
    }

    /// Fails with a line for each node that gave none.
    pub(super) fn require(&self, summary: &str, hint: &str) -> Result<()> {
        let line = |(node, answer): &(Node, Answer<T>)| {
            Some(format!("\n{}: {}", node.name, answer.as_ref().err()?))
        };
        let lines: String = self.0.iter().filter_map(line).collect();
        match lines.is_empty() {
            true => Ok(()),
            false => Err(Error::failed(format!("{summary}{lines}"), hint)),
        }
    }
}

impl Access {
    /// Runs `rstore node` on each node, with its `arguments`.
    pub(super) fn ask<T: DeserializeOwned + Send>(
        &self,
        nodes: &[Node],
        arguments: impl Fn(&Node) -> Vec<String> + Sync,
    ) -> Result<Answers<T>> {
        let store = path_flag("store", &self.store)?;
        let mut answers = Vec::from_iter(nodes.iter().map(|it| (it.clone(), Err(String::new()))));
        let waiting = Mutex::new(answers.iter_mut());
        let next = || waiting.lock().expect("no holder panics").next();
        std::thread::scope(|scope| {
            for _ in 0..self.fanout.get().min(nodes.len()) {
                scope.spawn(|| {
                    while let Some((node, answer)) = next() {
                        let mut words = arguments(node);
                        words.push(store.replace("%n", &node.name));
                        *answer = self.ask_one(node, &words);
                    }
                });
            }
        });
        Ok(Answers(answers))
    }

    fn ask_one<T: DeserializeOwned>(&self, node: &Node, arguments: &[String]) -> Answer<T> {
        if let Some(why) = &node.unavailable {
            return Err(why.clone());
        }
        // The folder that the user stands in need not be on the nodes.
        let mut options = vec!["--chdir=/".to_owned()];
        options.push(format!("--immediate={}", self.wait.as_secs().max(2)));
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
            .args(arguments);
        let said = slurm::output_within("srun", &mut srun, "", self.wait.saturating_add(limit));
        let said = said.map_err(|error| error.to_string())?;
        answer(&said).ok_or_else(|| complaint(&String::from_utf8_lossy(&said.stderr)))
    }
}

/// rstore's error without the progress before it or srun's echo after it, or else all.
fn complaint(said: &str) -> String {
    let own = said.lines().skip_while(|line| !line.starts_with("error: "));
    let own: Vec<&str> = own.filter(|line| !line.starts_with("srun: ")).collect();
    match own.is_empty() {
        true if said.trim().is_empty() => "it ended without an answer".to_owned(),
        true => said.trim_end().replace('\n', "\n  "),
        false => own.join("\n  ").replacen("error: ", "", 1),
    }
}
