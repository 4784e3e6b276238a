//! Switching many nodes in two phases, so that all switch or none does.

use std::num::NonZeroUsize;

use rstore_core::cache::Release;
use rstore_core::{ObjectId, StoreName};

use super::node::{Standing, Step};
use super::reach::{Access, Answers};
use super::survey::{Survey, nothing_rolled_out};
use crate::Event;
use crate::error::{Error, Result};
use crate::event::Listener;
use crate::slurm::{self, Node};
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
        let mut nodes = slurm::nodes(access.nodes.as_deref())?;
        let all = nodes.len();
        nodes.truncate(self.canary.map_or(all, NonZeroUsize::get));

        let object_for =
            |node: &Node| match (&node.unavailable, self.release.prefix_for(&node.partitions)) {
                (Some(why), _) => Err(why.clone()),
                (_, found) => found
                    .map(|it| it.object.to_string())
                    .map_err(|it| it.to_string()),
            };
        let objects = nodes.iter().map(|node| (node.clone(), object_for(node)));
        Answers(objects.collect()).require(CANNOT_TAKE, MEND)?;

        note(&format!(
            "staging and testing {name} {sequence}; nodes: {}",
            nodes.len()
        ));
        let flags = [self.cache_flags.clone(), self.tests.flags()?].concat();
        let staged: Answers<Tested> = access.ask(&nodes, |node| {
            let mut words = step.words("stage");
            words.extend(object_for(node));
            words.extend(node.partitions.iter().map(|it| format!("--partition={it}")));
            [words, flags.clone()].concat()
        })?;
        staged.require(CANNOT_TAKE, MEND)?;
        let on_gpu = |tested: &Tested| tested.tests.iter().any(|it| it.result == Verdict::Passed);
        let on_gpu = staged.given().filter(|(_, tested)| on_gpu(tested)).count();
        note(&format!(
            "nodes whose tests ran on a GPU: {on_gpu} of {}",
            nodes.len()
        ));

        note(
            "switching; if this is interrupted, `rstore rollout status` says where each node is, and the same command finishes it",
        );
        let switched = access.ask(&nodes, |_| step.words("switch"))?;
        if let left @ 1.. = all - nodes.len() {
            note(&format!(
                "nodes left as they were: {left}; run this without --canary to go on"
            ));
        }
        Ok(Switched(switched))
    }
}

/// Takes the nodes that are at the latest release back. An error means that none was.
pub fn undo(survey: &Survey, access: &Access, listener: Listener<'_>) -> Result<Switched> {
    let (step, nodes) = choose_undo(&survey.standings(access)?)?;
    let (name, sequence, count) = (&step.release, step.sequence, nodes.len());
    listener(Event::Note(&format!(
        "undoing {name} {sequence}; nodes that are at it: {count}"
    )));
    access.ask(&nodes, |_| step.words("undo")).map(Switched)
}

/// The latest release that any node has had, and the nodes that are still at it.
fn choose_undo(standings: &Answers<Vec<Standing>>) -> Result<(Step, Vec<Node>)> {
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
            able.ok_or("it has no earlier generation left".to_owned()),
        )
    });
    let able = Answers(able.collect());
    able.require(
        CANNOT_UNDO,
        "release the older generation again, and roll that out",
    )?;
    let step = Step {
        profile: profile.clone(),
        release: latest.name.clone(),
        sequence: latest.sequence,
    };
    Ok((step, able.0.into_iter().map(|(node, _)| node).collect()))
}
