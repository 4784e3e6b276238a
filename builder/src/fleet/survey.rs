//! Where each node is, and which have drifted from the rest.

use std::collections::{BTreeMap, BTreeSet};

use rstore_core::{ObjectId, Released, StoreName};
use serde::Serialize;

use super::node::Standing;
use super::reach::{Access, Answers, Effort};
use crate::error::{Error, Result};
use crate::slurm;

/// Which of the nodes' profiles are meant. By default, all that follow a release.
pub struct Survey {
    pub release: Option<StoreName>,
    pub profile: Option<StoreName>,
    /// Have each node rehash all that its current generation needs.
    pub verify: bool,
}

/// One profile on one node.
#[derive(Serialize)]
pub struct Place {
    pub node: String,
    pub profile: StoreName,
    pub release: Option<Released>,
    pub object: Option<ObjectId>,
    pub drift: bool,
    pub damaged: Vec<ObjectId>,
    /// It is powered down, and was not asked.
    pub asleep: bool,
    /// Why the node did not answer.
    pub error: Option<String>,
}

pub struct Status {
    pub places: Vec<Place>,
    answers: Answers<Vec<Standing>>,
}

impl Survey {
    pub fn status(&self, access: &Access) -> Result<Status> {
        self.standings(access).map(Status::of)
    }

    pub(super) fn standings(&self, access: &Access) -> Result<Answers<Vec<Standing>>> {
        let nodes = slurm::nodes(access.nodes.as_deref())?;
        let (mut effort, mut words) = (Effort::SLIGHT, vec!["status".to_owned()]);
        if self.verify {
            effort.minutes = 30;
            words.push("--verify".to_owned());
        }
        let mut answers: Answers<Vec<Standing>> = access.ask(&nodes, effort, |_| words.clone())?;
        answers.require_any()?;
        let is = |wanted: &Option<StoreName>, name: &StoreName| wanted.iter().all(|it| it == name);
        for standings in answers.asked.iter_mut().flat_map(|(_, answer)| answer) {
            standings
                .retain(|it| is(&self.profile, &it.profile) && is(&self.release, &it.latest.name));
        }
        Ok(answers)
    }
}

impl Status {
    pub(super) fn of(answers: Answers<Vec<Standing>>) -> Self {
        let all = || {
            answers
                .given()
                .flat_map(|(node, own)| own.iter().map(move |it| (node, it)))
        };
        let release_of = |it: &Standing| it.release.clone().map(|it| (it.name, it.sequence));
        let mut places = Vec::new();
        for profile in BTreeSet::from_iter(all().map(|(_, it)| &it.profile)) {
            let peers = || all().filter(|(_, it)| it.profile == *profile);
            let usual = commonest(peers().map(|(_, it)| release_of(it)));
            // One release may give partitions different builds.
            let mut usual_objects = BTreeMap::new();
            for (node, answer) in &answers.asked {
                let usual_object = usual_objects.entry(&node.partitions).or_insert_with(|| {
                    let alike = peers().filter(|(peer, it)| {
                        peer.partitions == node.partitions && Some(release_of(it)) == usual
                    });
                    commonest(alike.map(|(_, it)| &it.object))
                });
                let own = answer.iter().flatten().find(|it| it.profile == *profile);
                places.push(Place {
                    node: node.name.clone(),
                    profile: profile.clone(),
                    release: own.and_then(|it| it.release.clone()),
                    object: own.map(|it| it.object.clone()),
                    drift: answer.is_ok() && own.is_none_or(|it| Some(&it.object) != *usual_object),
                    damaged: own.map(|it| it.damaged.clone()).unwrap_or_default(),
                    asleep: false,
                    error: answer.as_ref().err().cloned(),
                });
            }
            places.extend(answers.asleep.iter().map(|node| Place {
                node: node.name.clone(),
                profile: profile.clone(),
                release: None,
                object: None,
                drift: false,
                damaged: Vec::new(),
                asleep: true,
                error: None,
            }));
        }
        Self { places, answers }
    }

    /// The nodes that gave no answer, and why.
    pub(crate) fn silent(&self) -> impl Iterator<Item = (&str, &str)> {
        let asked = self.answers.asked.iter();
        let failed = asked.filter_map(|(node, it)| Some((&*node.name, &**it.as_ref().err()?)));
        failed.chain(
            self.answers
                .asleep
                .iter()
                .map(|node| (&*node.name, "it is powered down")),
        )
    }

    pub fn verdict(&self) -> Result<()> {
        self.answers.require("these nodes did not answer:", "")?;
        if self.places.is_empty() {
            return Err(nothing_rolled_out());
        }
        let damaged = self.places.iter().flat_map(|place| {
            place
                .damaged
                .iter()
                .map(|id| format!("\n{}: {id}", place.node))
        });
        let damaged: String = damaged.collect();
        if !damaged.is_empty() {
            let hint = "roll the release out again, which fetches what is damaged";
            return Err(Error::failed(
                format!("these nodes are damaged:{damaged}"),
                hint,
            ));
        }
        let drifted = self.places.iter().filter(|it| it.drift);
        let drifted = Vec::from_iter(BTreeSet::from_iter(drifted.map(|it| it.node.as_str())));
        match drifted.is_empty() {
            true => Ok(()),
            false => Err(Error::failed(
                format!("nodes that have drifted: {}", drifted.join(", ")),
                "roll the release out again",
            )),
        }
    }
}

pub(super) fn nothing_rolled_out() -> Error {
    Error::failed(
        "none of these nodes has had such a release",
        "check --nodes and --node-store",
    )
}

fn commonest<T: Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut counts: BTreeMap<T, usize> = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    let commonest = counts.into_iter().max_by_key(|(_, count)| *count);
    commonest.map(|(value, _)| value)
}
