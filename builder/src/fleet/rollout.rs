//! Switching many nodes in two phases, so that all switch or none does.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use rstore_core::cache::Release;
use rstore_core::{ObjectId, StoreName};

use super::node::{Standing, Step};
use super::reach::{Access, Answers, Effort};
use super::survey::{Survey, nothing_rolled_out};
use crate::Event;
use crate::error::{Error, Result};
use crate::event::Listener;
use crate::slurm::{self, Condition, Node};
use crate::trial::{Tested, Tests, Verdict};

const CANNOT_TAKE: &str = "no node was switched, since these cannot take the release:";
const CANNOT_UNDO: &str = "no node was switched, since these cannot step back:";
const MEND: &str = "mend those nodes or leave them out of --nodes, and run this again";

pub struct Rollout {
    pub release: Release,
    /// By default, the one that the release was made of.
    pub profile: Option<StoreName>,
    /// Go to this many nodes only.
    pub canary: Option<NonZeroUsize>,
    /// The flags with which a node finds the release.
    pub cache_flags: Vec<String>,
    pub tests: Tests,
}

/// Where the second phase left each node.
pub struct Switched(pub Answers<ObjectId>);

impl Switched {
    pub fn verdict(&self) -> Result<()> {
        let summary = "the other nodes have switched, and these are whole but may not have:";
        self.0.require(summary, "the same command finishes it")
    }
}

impl Rollout {
    /// An error means that no node was switched.
    pub fn run(&self, access: &Access, listener: Listener<'_>) -> Result<Switched> {
        let note = |text: &str| listener(Event::Note(text));
        let (name, sequence) = (&self.release.name, self.release.sequence);
        let step = Step {
            profile: self.profile.clone().unwrap_or(self.release.profile.clone()),
            release: name.clone(),
            sequence,
        };
        let all = slurm::nodes(access.nodes.as_deref())?;
        let nodes = choose_nodes(all.clone(), self.canary);
        let object_for = |node: &Node| {
            let prefix = self.release.prefix_for(&node.partitions);
            prefix
                .map(|it| it.object.to_string())
                .map_err(|it| it.to_string())
        };
        let foreseen = |node: &Node| Some(access.admits(node)?.and_then(|()| object_for(node)));
        let able = Answers::from_iter(nodes.iter().map(|it| (it.clone(), foreseen(it))));
        able.require(CANNOT_TAKE, MEND)?;
        able.require_any()?;

        note(&format!(
            "staging and testing {name} {sequence}; nodes: {}",
            able.asked.len()
        ));
        let flags = [self.cache_flags.clone(), self.tests.flags()?].concat();
        // A quarter of an hour to fetch, and room for a few tests that hang.
        let effort = Effort {
            minutes: 15 + self.tests.minutes(3),
            uses_gpus: true,
        };
        // Outside a job, nothing has set a GPU aside for the tests.
        let may_intrude = !access.remote_shell.is_empty() && !self.tests.require_gpu;
        let staged: Answers<Tested> = access.ask(&nodes, effort, |node| {
            let mut words = step.words("stage");
            words.extend(object_for(node));
            words.extend(node.partitions.iter().map(|it| format!("--partition={it}")));
            words.extend((may_intrude && node.runs_jobs()).then(|| "--spare-gpus".to_owned()));
            [words, flags.clone()].concat()
        })?;
        staged.require(CANNOT_TAKE, MEND)?;
        staged.require_any()?;
        cautions(&staged).iter().for_each(|text| note(text));
        let on_gpu = |tested: &Tested| tested.tests.iter().any(|it| it.result == Verdict::Passed);
        let on_gpu = staged.given().filter(|(_, tested)| on_gpu(tested)).count();
        note(&format!(
            "nodes whose tests ran on a GPU: {on_gpu} of {}",
            staged.asked.len()
        ));

        note(
            "switching; if this is interrupted, `rstore rollout status` says where each node is, and the same command finishes it",
        );
        let ready = Vec::from_iter(staged.given().map(|(node, _)| node.clone()));
        let mut switched = access.ask(&ready, Effort::SLIGHT, |_| step.words("switch"))?;
        switched.asleep.extend(staged.asleep);
        if let asleep @ 1.. = switched.asleep.len() {
            note(&format!(
                "nodes left powered down: {asleep}; each catches up by its own `rstore sync` when it returns, or by this command"
            ));
        }
        if let left @ 1.. = all.len() - nodes.len() {
            note(&format!(
                "nodes left as they were: {left}; run this without --canary to go on"
            ));
        }
        Ok(Switched(switched))
    }
}

/// Each once, after the nodes that gave it.
fn cautions(staged: &Answers<Tested>) -> Vec<String> {
    let mut nodes: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (node, tested) in staged.given() {
        for text in &tested.cautions {
            nodes.entry(text).or_default().push(&node.name);
        }
    }
    let line = |(text, nodes): (&str, Vec<&str>)| format!("{}: {text}", nodes.join(","));
    nodes.into_iter().map(line).collect()
}

/// A canary that is asleep would show nothing.
pub(super) fn choose_nodes(mut nodes: Vec<Node>, canary: Option<NonZeroUsize>) -> Vec<Node> {
    if let Some(count) = canary {
        nodes.retain(|node| node.condition() != Condition::Asleep);
        nodes.truncate(count.get());
    }
    nodes
}

/// Takes the nodes that are at the latest release back. An error means that none was.
pub fn undo(survey: &Survey, access: &Access, listener: Listener<'_>) -> Result<Switched> {
    let note = |text: &str| listener(Event::Note(text));
    let standings = survey.standings(access)?;
    let (step, nodes) = choose_undo(&standings)?;
    note(&format!(
        "undoing {} {}; nodes that are at it: {}",
        step.release,
        step.sequence,
        nodes.len()
    ));
    let mut undone = access.ask(&nodes, Effort::SLIGHT, |_| step.words("undo"))?;
    undone.asleep.extend(standings.asleep);
    if let asleep @ 1.. = undone.asleep.len() {
        note(&format!(
            "nodes left powered down: {asleep}; to move them too, release the older generation again"
        ));
    }
    Ok(Switched(undone))
}

/// The latest release that any node has had, and the nodes that are still at it.
pub(super) fn choose_undo(standings: &Answers<Vec<Standing>>) -> Result<(Step, Vec<Node>)> {
    standings.require(CANNOT_UNDO, MEND)?;
    let all = || {
        standings
            .given()
            .flat_map(|(node, own)| own.iter().map(move |it| (node, it)))
    };
    let latest = all().map(|(_, it)| it).max_by_key(|it| it.latest.sequence);
    let Standing {
        profile, latest, ..
    } = latest.ok_or_else(nothing_rolled_out)?;
    if all().any(|(_, other)| other.profile != *profile || other.latest.name != latest.name) {
        let hint = "name one, as in `rstore rollout undo NAME -p PROFILE`";
        return Err(Error::wrong_request(
            "these nodes follow several releases",
            hint,
        ));
    }
    let is_at_it = |it: &Standing| {
        let at = it.release.as_ref();
        at.is_some_and(|at| at.name == latest.name && at.sequence == latest.sequence)
    };
    let able = all().filter(|(_, it)| is_at_it(it)).map(|(node, it)| {
        let able = it.can_undo.then_some(());
        (
            node.clone(),
            Some(able.ok_or("it has no earlier generation left".to_owned())),
        )
    });
    let able = Answers::from_iter(able);
    able.require(
        CANNOT_UNDO,
        "release the older generation again, and roll that out",
    )?;
    let step = Step {
        profile: profile.clone(),
        release: latest.name.clone(),
        sequence: latest.sequence,
    };
    Ok((step, able.asked.into_iter().map(|(node, _)| node).collect()))
}
