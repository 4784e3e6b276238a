//! The one rule for what a derivation needs next. It has no side effects.

use std::collections::{BTreeMap, BTreeSet};

use rstore_core::{CheckKey, DerivationHash, ObjectId};
use rstore_derivations::Kind;

use crate::error::Result;
use crate::job::Job;
use rstore_derivations::Graph;
use std::collections::HashMap;
use std::mem::discriminant;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    #[default]
    Nothing,
    /// The output's name, with its checks passed. Records are enough for that.
    Name,
    Object,
}

/// What a store holds, or in a forecast would hold by then.
pub(crate) trait Facts: Sync {
    fn output(&self, job: &Job<'_>) -> Result<Option<ObjectId>>;
    fn has_passed(&self, job: &Job<'_>, check: CheckKey) -> bool;
    fn has_object(&self, job: &Job<'_>, output: &ObjectId) -> Result<bool>;
    /// Whether the user has asked for a new output in place of what is recorded.
    fn is_disowned(&self, job: &Job<'_>, output: Option<&ObjectId>) -> Result<bool>;
    fn has_caches(&self) -> bool;
}

pub(crate) enum Step<'a> {
    Wait(BTreeSet<DerivationHash>, Need),
    Do(Job<'a>, Work),
    Done(Job<'a>, ObjectId),
}

pub(crate) enum Work {
    Ask(Question),
    Make(Reason),
    Check(ObjectId, BTreeMap<String, CheckKey>),
}

impl std::fmt::Display for Work {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Ask(Question::Output) => "ask the caches what it comes to",
            Self::Ask(Question::Checks(_)) => "ask the caches whether its checks have passed",
            Self::Ask(Question::Object(_)) => "ask the caches for its output",
            Self::Make(Reason::Unrecorded) => "make it, since no build is recorded",
            Self::Make(Reason::Absent) => "make it, since its output is needed and absent",
            Self::Make(Reason::Disowned) => "make it, since it is to be replaced",
            Self::Check(..) => "run the checks that have not passed",
        })
    }
}

/// For the caches. Each is asked at most once.
#[derive(Clone, PartialEq)]
pub(crate) enum Question {
    Output,
    Checks(ObjectId),
    Object(ObjectId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Unrecorded,
    /// Its name is known, and other work needs the object itself.
    Absent,
    Disowned,
}

#[derive(Default)]
pub(super) struct Node {
    pub wanted: Need,
    pub reached: Need,
    /// Inputs and work that it waits for. A failed one is waited for for ever.
    pub blockers: usize,
    pub waiters: Vec<(DerivationHash, Need)>,
    pub asked: Vec<Question>,
    pub made: bool,
}

/// How far each derivation has come.
pub(crate) struct Known<'a> {
    pub graph: &'a Graph,
    pub(super) nodes: HashMap<DerivationHash, Node>,
    /// Each derivation whose output is known and has passed its checks.
    pub outputs: HashMap<DerivationHash, ObjectId>,
}

impl Known<'_> {
    pub fn has_reached(&self, inputs: &BTreeSet<DerivationHash>, need: Need) -> bool {
        let has = |input| self.nodes.get(input).is_some_and(|it| it.reached >= need);
        inputs.iter().all(has)
    }

    pub fn has_asked(&self, drv: DerivationHash, question: &Question) -> bool {
        let mut asked = self.nodes[&drv].asked.iter();
        asked.any(|earlier| discriminant(earlier) == discriminant(question))
    }

    pub fn has_made(&self, drv: DerivationHash) -> bool {
        self.nodes[&drv].made
    }

    pub fn wanted(&self, drv: DerivationHash) -> Need {
        self.nodes[&drv].wanted
    }
}

pub(super) fn step<'a>(
    drv: DerivationHash,
    need: Need,
    known: &Known<'a>,
    facts: &dyn Facts,
) -> Result<Step<'a>> {
    let derivation = &known.graph[drv];
    let (inputs, build_inputs) = (derivation.inputs(), derivation.build_inputs());
    if !known.has_reached(&build_inputs, Need::Name) {
        return Ok(Step::Wait(build_inputs, Need::Name));
    }
    let job = Job::new(drv, derivation, |input| known.outputs.get(&input).cloned());
    let may_ask = |question: &Question| {
        facts.has_caches()
            && !matches!(derivation.kind, Kind::Source(_))
            && !known.has_asked(drv, question)
    };
    let make = |job: Job<'a>, reason: Reason| match known.has_reached(&build_inputs, Need::Object) {
        true => Step::Do(job, Work::Make(reason)),
        false => Step::Wait(build_inputs.clone(), Need::Object),
    };
    let obtain = |job: Job<'a>, question: Question, reason: Reason| match may_ask(&question) {
        true => Step::Do(job, Work::Ask(question)),
        false => make(job, reason),
    };

    let output = facts.output(&job)?;
    if !known.has_made(drv) && facts.is_disowned(&job, output.as_ref())? {
        return Ok(make(job, Reason::Disowned));
    }
    let Some(output) = output else {
        return Ok(obtain(job, Question::Output, Reason::Unrecorded));
    };
    if !known.has_reached(&inputs, Need::Name) {
        return Ok(Step::Wait(inputs, Need::Name));
    }
    let mut pending = job.check_keys(&output);
    pending.retain(|_, check| !facts.has_passed(&job, *check));
    let question = Question::Checks(output.clone());
    if !pending.is_empty() && may_ask(&question) {
        return Ok(Step::Do(job, Work::Ask(question)));
    }
    if (need == Need::Object || !pending.is_empty()) && !facts.has_object(&job, &output)? {
        return Ok(obtain(job, Question::Object(output), Reason::Absent));
    }
    let Some(build) = derivation.as_build().filter(|_| !pending.is_empty()) else {
        return Ok(Step::Done(job, output));
    };
    // Only what the checks see, so that a new GPU does not need a collected compiler.
    let seen = pending.keys().flat_map(|check| build.check_inputs(check));
    let seen = seen.collect();
    Ok(match known.has_reached(&seen, Need::Object) {
        true => Step::Do(job, Work::Check(output, pending)),
        false => Step::Wait(seen, Need::Object),
    })
}
