//! Asking many nodes the same thing, each in a Slurm job of its own or through a remote shell.
//!
//! One allocation of all would wait until every node had a free core at the same moment.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::slurm::{self, Condition, FEW_MINUTES, Limits, Node, Site, States, answer, path_flag};

/// How old the word may be that a node is awake, when a job is sent to it.
const FRESH: Duration = Duration::from_secs(5);
/// How `srun` says that it got no job, whether it was refused one or gave up waiting.
const NO_JOB: &str = "Unable to allocate resources";

/// Which nodes are meant, and how to reach them.
pub struct Access {
    /// A list such as `n[1-64]`, or else all.
    pub nodes: Option<String>,
    /// Each node's, with `%n` for its name.
    pub store: PathBuf,
    pub site: Site,
    /// A command such as `ssh`, to use in place of jobs. Empty for none.
    pub remote_shell: Vec<String>,
    /// Nodes to ask at a time.
    pub fanout: NonZeroUsize,
    /// For a free core.
    pub wait: Duration,
    /// For the nodes' environment, which other users cannot read.
    pub variables: Vec<(&'static str, String)>,
}

/// What a question needs of a node.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    pub minutes: u64,
    pub uses_gpus: bool,
}

impl Effort {
    pub const SLIGHT: Self = Self {
        minutes: FEW_MINUTES,
        uses_gpus: false,
    };
}

/// A node's answer, or what it or Slurm said in place of one.
pub type Answer<T> = Result<T, String>;

pub struct Answers<T> {
    pub asked: Vec<(Node, Answer<T>)>,
    /// The nodes that were not asked, since that would have powered them up.
    pub asleep: Vec<Node>,
}

/// None stands for a node that is asleep.
impl<T> FromIterator<(Node, Option<Answer<T>>)> for Answers<T> {
    fn from_iter<I: IntoIterator<Item = (Node, Option<Answer<T>>)>>(all: I) -> Self {
        let (mut asked, mut asleep) = (Vec::new(), Vec::new());
        for (node, answer) in all {
            match answer {
                Some(answer) => asked.push((node, answer)),
                None => asleep.push(node),
            }
        }
        Self { asked, asleep }
    }
}

impl<T> Answers<T> {
    pub fn given(&self) -> impl Iterator<Item = (&Node, &T)> {
        self.asked
            .iter()
            .filter_map(|(node, answer)| Some((node, answer.as_ref().ok()?)))
    }

    /// Fails with a line for each node that was asked and gave none.
    pub(super) fn require(&self, summary: &str, hint: &str) -> Result<()> {
        let line = |(node, answer): &(Node, Answer<T>)| {
            Some(format!("\n{}: {}", node.name, answer.as_ref().err()?))
        };
        let lines: String = self.asked.iter().filter_map(line).collect();
        let mut hints = Vec::from_iter(hint.lines());
        if lines.contains(NO_JOB) {
            hints.push("check --sbatch; a node that is full needs no job with --remote-shell, or with a periodic `rstore sync` of its own");
        }
        match lines.is_empty() {
            true => Ok(()),
            false => Err(Error::failed(format!("{summary}{lines}"), hints.join("\n"))),
        }
    }

    /// Fails if no node was awake to be asked.
    pub(super) fn require_any(&self) -> Result<()> {
        match self.asked.is_empty() {
            true => Err(Error::failed(
                "all these nodes are powered down, and rstore wakes none",
                "name one that is up, or `scontrol update nodename=NAME state=power_up`",
            )),
            false => Ok(()),
        }
    }
}

impl Access {
    /// Whether a node can be asked. None if it is asleep.
    pub(super) fn admits(&self, node: &Node) -> Option<Answer<()>> {
        let by_shell = !self.remote_shell.is_empty();
        Some(match node.condition() {
            Condition::Asleep => return None,
            Condition::Open => Ok(()),
            Condition::Reserved | Condition::Closed if by_shell => Ok(()),
            Condition::Reserved if self.site.has_reservation() => Ok(()),
            _ => Err(format!("Slurm says that it is {}", node.state)),
        })
    }

    /// Runs `rstore node` on each node, with its `arguments`.
    pub(super) fn ask<T: DeserializeOwned + Send>(
        &self,
        nodes: &[Node],
        effort: Effort,
        arguments: impl Fn(&Node) -> Vec<String> + Sync,
    ) -> Result<Answers<T>> {
        let store = path_flag("store", &self.store)?;
        let jobs = self
            .remote_shell
            .is_empty()
            .then(|| Jobs::new(self, effort))
            .transpose()?;
        let mut answers = Vec::from_iter(nodes.iter().map(|it| (it.clone(), None)));
        let waiting = Mutex::new((answers.iter_mut(), States::now()?, Instant::now()));
        let next = || {
            let (rest, states, asked) = &mut *waiting.lock().expect("no holder panics");
            let (node, answer) = rest.next()?;
            if asked.elapsed() > FRESH {
                // While the controller is away, the last word is the best that there is.
                let _ = States::now().map(|now| *states = now);
                *asked = Instant::now();
            }
            states.update(node);
            Some((&*node, answer))
        };
        let ask_one = |node: &Node| {
            let mut words = [vec!["node".to_owned()], arguments(node)].concat();
            words.push(store.replace("%n", &node.name));
            let said = match &jobs {
                Some(jobs) => jobs.run(node, &words)?,
                None => self.run_by_shell(node, effort, &words)?,
            };
            answer(&said).ok_or_else(|| complaint(&String::from_utf8_lossy(&said.stderr)))
        };
        std::thread::scope(|scope| {
            for _ in 0..self.fanout.get().min(nodes.len()) {
                scope.spawn(|| {
                    while let Some((node, answer)) = next() {
                        *answer = self.admits(node).map(|it| it.and_then(|()| ask_one(node)));
                    }
                });
            }
        });
        Ok(answers.into_iter().collect())
    }

    /// The script goes to `sh` on its input, so no login shell reads an argument, and no other
    /// user sees a password.
    fn run_by_shell(&self, node: &Node, effort: Effort, words: &[String]) -> Answer<Output> {
        let quote = |text: &str| {
            shlex::try_quote(text)
                .expect("it came from a process's arguments")
                .into_owned()
        };
        // So that the node finds Slurm as a job would.
        let path = quote(&std::env::var("PATH").unwrap_or("/usr/bin".into()));
        let mut script = format!("cd /; export PATH=\"$PATH\":{path}");
        let mut variables = self.variables.clone();
        variables.push(("SLURMD_NODENAME", node.name.clone()));
        variables.extend(std::env::var("SLURM_CONF").map(|file| ("SLURM_CONF", file)));
        script.extend(
            variables
                .iter()
                .map(|(name, value)| format!(" {name}={}", quote(value))),
        );
        script += &format!("\nexec {}", quote(&self.site.rstore.to_string_lossy()));
        script.extend(words.iter().map(|word| format!(" {}", quote(word))));
        script += " </dev/null\n";

        let program = &self.remote_shell[0];
        let mut shell = Command::new(program);
        shell
            .args(&self.remote_shell[1..])
            .args([&node.name, "/bin/sh"]);
        let limit = self
            .wait
            .saturating_add(Duration::from_secs(effort.minutes.saturating_mul(60)));
        slurm::output_within("the remote shell", &mut shell, &script, limit).map_err(|error| {
            match error {
                Error::NoSlurm(_) => format!("the remote shell {program} is not there"),
                Error::SlurmSilent { .. } => format!(
                    "{program} gave no answer within {} seconds",
                    limit.as_secs()
                ),
                other => other.to_string(),
            }
        })
    }
}

/// The jobs of one question.
struct Jobs<'a> {
    access: &'a Access,
    minutes: u64,
    limits: Limits,
    /// To be tried in turn. A job that needs no GPU asks for the user's only if it must, as
    /// where a QOS demands one.
    sites: Vec<Site>,
    /// Whether the last job was had only with a GPU, so that the next need not wait to learn it.
    gpus_first: AtomicBool,
}

impl<'a> Jobs<'a> {
    fn new(access: &'a Access, effort: Effort) -> Result<Self> {
        let site = access.site.on_this_cluster()?;
        let plain = site.without_gpus().filter(|_| !effort.uses_gpus);
        Ok(Self {
            access,
            minutes: effort.minutes,
            limits: Limits::now(),
            sites: plain.into_iter().chain([site]).collect(),
            gpus_first: AtomicBool::new(false),
        })
    }

    fn run(&self, node: &Node, words: &[String]) -> Answer<Output> {
        let wait = self.access.wait.max(Duration::from_secs(2));
        // Slurm ends the job. This is for an srun that hangs, and leaves room for a user's --time.
        let longest = Duration::from_mins(if self.minutes > FEW_MINUTES {
            12 * 60
        } else {
            10
        });
        let mut sites = Vec::from_iter(self.sites.iter().enumerate());
        if self.gpus_first.load(Ordering::Relaxed) {
            sites.reverse();
        }
        let mut refusals = Vec::new();
        for (position, site) in sites {
            let started = Instant::now();
            for (partition, minutes) in site.places_on(node, self.minutes, &self.limits) {
                let mut srun = site.srun_on(node, &partition, &words[1], minutes, wait.as_secs());
                srun.envs(self.access.variables.clone()).args(words);
                let said =
                    slurm::output_within("srun", &mut srun, "", wait.saturating_add(longest));
                let said = said.map_err(|error| error.to_string())?;
                let text = String::from_utf8_lossy(&said.stderr).into_owned();
                if said.status.success() || !text.contains(NO_JOB) {
                    self.gpus_first.store(position > 0, Ordering::Relaxed);
                    return Ok(said);
                }
                refusals.extend(Some(text).filter(|text| !refusals.contains(text)));
                // It was admitted, and the node is as full in any other partition.
                if started.elapsed().as_secs() + 1 >= wait.as_secs() {
                    break;
                }
            }
        }
        Err(complaint(&refusals.concat()))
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

#[test]
fn a_complaint_is_rstores_own_error_if_there_is_one() {
    let said = "downloading a\nerror: no room\nhint: free some\nsrun: error: n1: task 0: Exited\n";
    assert_eq!(complaint(said), "no room\n  hint: free some");
    assert_eq!(
        complaint("ssh: refused\nby policy\n"),
        "ssh: refused\n  by policy"
    );
    assert_eq!(complaint("\n"), "it ended without an answer");
}
