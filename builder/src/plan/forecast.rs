//! The walk that a build takes, with its work only imagined. Writes nothing.

use std::collections::{HashMap, HashSet};

use rstore_core::{CheckKey, DerivationHash, ObjectId};

use super::step::{Facts, Need, Question, Reason, Work};
use super::walk::Walk;
use super::{Answer, Plan, Planned, Status};
use crate::Planner;
use crate::cache::cache_with;
use crate::error::Result;
use crate::job::Job;

/// The store, and over it what the work so far would have added.
struct Forecast<'a> {
    planner: &'a Planner<'a>,
    outputs: HashMap<DerivationHash, ObjectId>,
    /// Stand-ins for outputs that nobody knows yet. No record names one.
    imagined: HashSet<ObjectId>,
    made: HashMap<DerivationHash, Reason>,
    fetched: HashSet<DerivationHash>,
    checked: HashSet<DerivationHash>,
    vouched_for: HashSet<DerivationHash>,
    answers: Vec<Answer>,
}

impl Facts for Forecast<'_> {
    fn output(&self, job: &Job<'_>) -> Result<Option<ObjectId>> {
        match self.outputs.get(&job.drv) {
            None => self.planner.corrected_output(job),
            known => Ok(known.cloned()),
        }
    }

    fn has_passed(&self, job: &Job<'_>, check: CheckKey) -> bool {
        self.checked.contains(&job.drv)
            || self.vouched_for.contains(&job.drv)
            || self.planner.store.records().has_passed(check)
    }

    fn has_object(&self, job: &Job<'_>, output: &ObjectId) -> Result<bool> {
        Ok(self.made.contains_key(&job.drv)
            || self.fetched.contains(&job.drv)
            || self.planner.store.contains(output))
    }

    fn is_disowned(&self, job: &Job<'_>, output: Option<&ObjectId>) -> Result<bool> {
        self.planner.is_disowned(job, output)
    }

    fn has_caches(&self) -> bool {
        self.planner.has_caches()
    }
}

impl Forecast<'_> {
    fn is_real(&self, job: &Job<'_>, inputs: impl IntoIterator<Item = DerivationHash>) -> bool {
        let mut inputs = inputs.into_iter();
        inputs.all(|input| !self.imagined.contains(&job.inputs[&input]))
    }

    fn imagine(&mut self, job: &Job<'_>, work: Work) -> Result<()> {
        match work {
            Work::Ask(question) => self.ask(job, question)?,
            Work::Check(..) => drop(self.checked.insert(job.drv)),
            Work::Make(reason) => {
                self.made.insert(job.drv, reason);
                // What was collected is taken to come out as it did before.
                if reason != Reason::Absent {
                    let output: ObjectId =
                        format!("{}-{}", job.drv, job.derivation.name).parse()?;
                    self.imagined.insert(output.clone());
                    self.outputs.insert(job.drv, output);
                }
            }
        }
        Ok(())
    }

    fn ask(&mut self, job: &Job<'_>, question: Question) -> Result<()> {
        let answer = match question {
            Question::Output if self.is_real(job, job.derivation.build_inputs()) => {
                self.planner.ask_for_output(job)?
            }
            Question::Checks(output)
                if !self.imagined.contains(&output)
                    && self.is_real(job, job.derivation.inputs()) =>
            {
                self.planner.ask_for_checks(job, &output)?
            }
            Question::Object(output) if cache_with(self.planner.settings, &output)?.is_some() => {
                self.fetched.insert(job.drv);
                None
            }
            _ => None,
        };
        match &answer {
            Some(Answer::Built(_, output)) => drop(self.outputs.insert(job.drv, output.clone())),
            Some(Answer::Passed(..)) => drop(self.vouched_for.insert(job.drv)),
            None => {}
        }
        self.answers.extend(answer);
        Ok(())
    }

    fn planned(&self, drv: DerivationHash, walk: &Walk<'_>) -> Planned {
        let derivation = &walk.known.graph[drv];
        let job = Job::new(drv, derivation, |input| {
            walk.known.outputs.get(&input).cloned()
        });
        let output = Some(&walk.known.outputs[&drv]).filter(|id| !self.imagined.contains(id));
        let checked = output.filter(|_| self.is_real(&job, derivation.inputs()));
        let reason = self.made.get(&drv).copied();
        Planned {
            status: match output {
                _ if reason.is_some() => Status::ToBuild,
                _ if self.checked.contains(&drv) => Status::ToCheck,
                _ if self.fetched.contains(&drv) => Status::ToFetch,
                Some(id) if self.planner.store.contains(id) => Status::Done,
                _ => Status::Recorded,
            },
            key: Some(job.key).filter(|_| self.is_real(&job, derivation.build_inputs())),
            checks: Vec::from_iter(
                checked
                    .into_iter()
                    .flat_map(|id| job.check_keys(id).into_values()),
            ),
            output: output.cloned(),
            is_fetched: self.fetched.contains(&drv),
            runs_checks: self.checked.contains(&drv),
            needs_object: walk.known.wanted(drv) == Need::Object,
            reason,
        }
    }
}

impl Planner<'_> {
    /// What `realise` would do, if all checks pass. It does less where an output comes out
    /// the same as an earlier one.
    pub fn plan(&self, targets: &[DerivationHash]) -> Result<Plan> {
        self.graph.admit(targets)?;
        let mut forecast = Forecast {
            planner: self,
            outputs: HashMap::new(),
            imagined: HashSet::new(),
            made: HashMap::new(),
            fetched: HashSet::new(),
            checked: HashSet::new(),
            vouched_for: HashSet::new(),
            answers: Vec::new(),
        };
        let mut walk = Walk::new(self.graph, targets);
        loop {
            if let Some(error) = walk.advance(&forecast, &|_, _| Ok(()), true).pop() {
                return Err(error);
            }
            if walk.ready.is_empty() {
                break;
            }
            while let Some((job, work)) = walk.ready.pop_front() {
                forecast.imagine(&job, work)?;
                walk.unblock(job.drv);
            }
        }
        let order = self.graph.in_order(targets);
        let steps = order
            .iter()
            .map(|drv| (*drv, forecast.planned(*drv, &walk)));
        Ok(Plan {
            steps: steps.collect(),
            order,
            answers: forecast.answers,
        })
    }
}
