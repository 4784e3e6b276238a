//! Takes each derivation as far as the facts allow, and keeps track of what waits for what.
//!
//! A build key is known only once the inputs' content is, so steps are found as work ends.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use rayon::prelude::*;
use rstore_core::{DerivationHash, ObjectId};
use rstore_derivations::Graph;

use super::step::{Facts, Known, Need, Node, Step, Work, step};
use crate::error::{Error, Result};
use crate::job::Job;

/// The records of this many derivations are worth reading on all cores.
const WIDE: usize = 16;

pub(crate) struct Walk<'a> {
    pub known: Known<'a>,
    to_advance: Vec<DerivationHash>,
    /// Work whose inputs are there. Whoever does it calls `unblock`.
    pub ready: VecDeque<(Job<'a>, Work)>,
}

impl<'a> Walk<'a> {
    pub fn new(graph: &'a Graph, targets: &[DerivationHash]) -> Self {
        let mut walk = Self {
            known: Known {
                graph,
                nodes: HashMap::new(),
                outputs: HashMap::new(),
            },
            to_advance: Vec::new(),
            ready: VecDeque::new(),
        };
        for target in targets {
            walk.want(*target, Need::Object);
        }
        walk
    }

    /// Goes on until all that is left waits for work. `conclude` is told of each derivation
    /// that is done. The shared pool is used only if `is_idle`, since downloads may fill it.
    pub fn advance(
        &mut self,
        facts: &dyn Facts,
        conclude: &(dyn Fn(&Job<'_>, &ObjectId) -> Result<()> + Sync),
        is_idle: bool,
    ) -> Vec<Error> {
        let mut errors = Vec::new();
        while !self.to_advance.is_empty() {
            let (mut wave, mut seen) = (std::mem::take(&mut self.to_advance), HashSet::new());
            wave.retain(|drv| {
                let node = &self.known.nodes[drv];
                node.blockers == 0 && node.reached < node.wanted && seen.insert(*drv)
            });
            let decide = |drv: &DerivationHash| {
                let need = self.known.nodes[drv].wanted;
                let step = step(*drv, need, &self.known, facts).and_then(|step| match &step {
                    Step::Done(job, output) => conclude(job, output).map(|()| step),
                    _ => Ok(step),
                });
                (*drv, need, step)
            };
            let steps: Vec<_> = match is_idle && wave.len() >= WIDE {
                true => wave.par_iter().map(decide).collect(),
                false => wave.iter().map(decide).collect(),
            };
            for (drv, need, step) in steps {
                // What only the checks use is made alongside, and does not hold the build up.
                for input in self.known.graph[drv].inputs() {
                    self.want(input, Need::Name);
                }
                match step {
                    Ok(Step::Wait(inputs, need)) => self.wait(drv, inputs, need),
                    Ok(Step::Do(job, work)) => self.queue(job, work),
                    Ok(Step::Done(_, output)) => self.reach(drv, need, output),
                    Err(error) => {
                        self.node(drv).blockers += 1;
                        errors.push(error);
                    }
                }
            }
        }
        errors
    }

    pub fn unblock(&mut self, drv: DerivationHash) {
        let node = self.node(drv);
        node.blockers -= 1;
        if node.blockers == 0 {
            self.to_advance.push(drv);
        }
    }

    fn node(&mut self, drv: DerivationHash) -> &mut Node {
        self.known.nodes.entry(drv).or_default()
    }

    fn want(&mut self, drv: DerivationHash, need: Need) {
        let node = self.node(drv);
        if node.wanted < need {
            node.wanted = need;
            self.to_advance.push(drv);
        }
    }

    fn wait(&mut self, drv: DerivationHash, inputs: BTreeSet<DerivationHash>, need: Need) {
        // One more for now, since the inputs may all have come in this very wave.
        self.node(drv).blockers += 1;
        for input in inputs {
            self.want(input, need);
            if self.node(input).reached < need {
                self.node(input).waiters.push((drv, need));
                self.node(drv).blockers += 1;
            }
        }
        self.unblock(drv);
    }

    fn queue(&mut self, job: Job<'a>, work: Work) {
        tracing::debug!("{}: {work} (key {})", job.derivation.name, job.key);
        let node = self.known.nodes.entry(job.drv).or_default();
        node.blockers += 1;
        match &work {
            Work::Ask(question) => node.asked.push(question.clone()),
            // A collected object may come out differently this time, so its name is in doubt.
            Work::Make(_) => {
                (node.reached, node.made) = (Need::Nothing, true);
                self.known.outputs.remove(&job.drv);
            }
            Work::Check(..) => {}
        }
        self.ready.push_back((job, work));
    }

    fn reach(&mut self, drv: DerivationHash, reached: Need, output: ObjectId) {
        tracing::debug!("{} is {output}", self.known.graph[drv].name);
        self.known.outputs.insert(drv, output);
        let node = self.node(drv);
        node.reached = reached;
        let served = node.waiters.extract_if(.., |(_, need)| *need <= reached);
        for (waiter, _) in served.collect::<Vec<_>>() {
            self.unblock(waiter);
        }
    }
}
