//! A rollout's decisions, on plain data.

use rstore_core::{ObjectId, Released};

use super::node::Standing;
use super::reach::Answers;
use super::rollout::{choose_nodes, choose_undo};
use super::survey::Status;
use crate::slurm::parse_nodes;

fn object(digit: u64) -> ObjectId {
    format!("{}-profile", digit.to_string().repeat(32))
        .parse()
        .unwrap()
}

/// At this release of `stable`, whose object has the same number.
fn at(sequence: u64) -> Standing {
    let latest = Released {
        name: "stable".parse().unwrap(),
        sequence,
        created: 0,
        previous: None,
        undone: false,
    };
    Standing {
        profile: "rocm".parse().unwrap(),
        object: object(sequence),
        release: Some(latest.clone()),
        latest,
        can_undo: true,
        damaged: Vec::new(),
    }
}

/// Of the nodes n1, n2 and so on, each with its partition.
fn answers<const N: usize>(nodes: [(&str, Vec<Standing>); N]) -> Answers<Vec<Standing>> {
    let answer = |((partition, own), number)| {
        let node = parse_nodes(&format!("n{number}|idle|1|{partition}")).remove(0);
        (node, Some(Ok(own)))
    };
    nodes.into_iter().zip(1..).map(answer).collect()
}

fn complaint(answers: Answers<Vec<Standing>>) -> Option<String> {
    Status::of(answers).verdict().err().map(|it| it.to_string())
}

fn undoing(answers: Answers<Vec<Standing>>) -> String {
    match choose_undo(&answers) {
        Ok((step, nodes)) => format!(
            "{} {:?}",
            step.sequence,
            Vec::from_iter(nodes.iter().map(|it| &it.name))
        ),
        Err(error) => error.to_string(),
    }
}

#[test]
fn drift_is_any_hash_but_the_commonest_releases_in_the_nodes_partitions() {
    let own_build = || Standing {
        object: object(7),
        ..at(1)
    };
    let drifted = |last| complaint(answers([("a", vec![at(1)]), ("a", vec![at(1)]), last]));
    assert_eq!(drifted(("b", vec![own_build()])), None);
    for last in [("a", vec![own_build()]), ("b", vec![at(2)]), ("a", vec![])] {
        assert_eq!(drifted(last).unwrap(), "nodes that have drifted: n3");
    }
}

#[test]
fn damage_and_silence_fail_a_status_and_sleep_does_not() {
    let damaged = Standing {
        damaged: vec![object(9)],
        ..at(1)
    };
    let said = complaint(answers([("a", vec![at(1)]), ("a", vec![damaged])]));
    assert_eq!(
        said.unwrap(),
        format!("these nodes are damaged:\nn2: {}", object(9))
    );

    let two = || answers([("a", vec![at(1)]), ("a", vec![at(2)])]);
    let (mut silent, mut sleepy) = (two(), two());
    silent.asked[1].1 = Err("no route".to_owned());
    assert_eq!(
        complaint(silent).unwrap(),
        "these nodes did not answer:\nn2: no route"
    );
    sleepy.asleep.push(sleepy.asked.remove(1).0);
    assert_eq!(complaint(sleepy), None);
}

#[test]
fn undo_moves_only_the_nodes_at_the_latest_release_and_all_or_none_of_them() {
    let undone = || Standing {
        latest: at(2).latest,
        ..at(1)
    };
    let with = |second| undoing(answers([("a", vec![undone()]), ("a", vec![second])]));
    assert_eq!(with(at(2)), "2 [\"n2\"]");
    assert_eq!(with(at(1)), "2 []");
    assert!(
        with(Standing {
            can_undo: false,
            ..at(2)
        })
        .ends_with("n2: it has no earlier generation left")
    );
    let other = Standing {
        profile: "other".parse().unwrap(),
        ..at(2)
    };
    assert_eq!(with(other), "these nodes follow several releases");
}

#[test]
fn a_canary_is_the_first_nodes_that_are_awake() {
    let chosen = |canary: usize| {
        let nodes = parse_nodes("a|idle~|1|p\nb|idle|1|p\nc|down|1|p\nd|idle~|1|p\ne|idle|1|p");
        let chosen = choose_nodes(nodes, canary.try_into().ok());
        String::from_iter(chosen.into_iter().map(|it| it.name))
    };
    assert_eq!([chosen(1), chosen(2), chosen(0)], ["b", "bc", "abcde"]);
}
