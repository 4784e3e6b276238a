//! Asking Slurm about nodes.

use super::commands::ask;
use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub partitions: Vec<String>,
    /// MiB.
    pub(super) memory: u64,
    /// Why no job would start there.
    pub unavailable: Option<String>,
}

/// The nodes of a list such as `n[1-64]`, in its order, or else all.
pub fn nodes(list: Option<&str>) -> Result<Vec<Node>> {
    let said = ask(
        "sinfo",
        ["--noheader", "--all", "--Node", "-o", "%N|%T|%m|%R"],
        "",
    )?;
    let mut known: Vec<Node> = Vec::new();
    for line in said.lines() {
        let &[name, state, memory, partition] = line.splitn(4, '|').collect::<Vec<_>>().as_slice()
        else {
            continue;
        };
        // Rows come sorted by node, one for each of its partitions.
        match known.last_mut().filter(|node| node.name == name) {
            Some(node) => node.partitions.push(partition.to_owned()),
            None => known.push(Node {
                name: name.to_owned(),
                partitions: vec![partition.to_owned()],
                memory: memory.parse().unwrap_or(1),
                unavailable: takes_no_jobs(state).then(|| format!("Slurm says that it is {state}")),
            }),
        }
    }
    let Some(list) = list else { return Ok(known) };
    let wrong = |text: &str| rstore_core::Error::NotThere {
        problem: format!("Slurm has no node {text:?}"),
        hint: "write names that `sinfo --Node` lists, as in --nodes 'n[1-64]'".to_owned(),
    };
    let names = ask("scontrol", ["--", "show", "hostnames", list], "").unwrap_or_default();
    let mut known: std::collections::HashMap<String, Node> = known
        .into_iter()
        .map(|node| (node.name.clone(), node))
        .collect();
    let mut chosen: Vec<Node> = Vec::new();
    for name in names.lines() {
        match known.remove(name) {
            Some(node) => chosen.push(node),
            None if chosen.iter().any(|node| node.name == name) => {}
            None => return Err(wrong(name).into()),
        }
    }
    match chosen.is_empty() {
        true => Err(Error::from(wrong(list))),
        false => Ok(chosen),
    }
}

/// A star marks a node that does not answer.
fn takes_no_jobs(state: &str) -> bool {
    let closed = ["down", "drain", "fail", "future", "inval", "unknown"];
    state.ends_with('*') || closed.iter().any(|start| state.starts_with(start))
}
