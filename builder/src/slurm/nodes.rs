//! Asking Slurm about nodes.

use std::collections::{HashMap, HashSet};

use super::commands::ask;
use crate::error::{Error, Result};

/// The state of a node that `sinfo` leaves out, as 22.05 does with a cloud node that is off.
const HIDDEN: &str = "hidden~";

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub partitions: Vec<String>,
    /// MiB.
    pub(crate) memory: u64,
    /// In `sinfo`'s words.
    pub(crate) state: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Condition {
    Open,
    /// Open only to a reservation's jobs.
    Reserved,
    /// It is up, and starts no job.
    Closed,
    Down,
    /// It is off, or on its way there or back. A job would power it up.
    Asleep,
}

impl Node {
    pub(crate) fn condition(&self) -> Condition {
        let is = |words: &[&str]| words.iter().any(|word| self.state.starts_with(word));
        let is_marked = |marks: &str| self.state.contains(|mark| marks.contains(mark));
        if is_marked("~#%!") || is(&["power", "future"]) {
            Condition::Asleep
        } else if is_marked("*^") || is(&["down", "unknown"]) {
            Condition::Down
        } else if is_marked("@") || is(&["drain", "fail", "inval", "reboot"]) {
            Condition::Closed
        } else if is_marked("$") || is(&["maint", "reserved"]) {
            Condition::Reserved
        } else {
            Condition::Open
        }
    }

    pub(crate) fn runs_jobs(&self) -> bool {
        let busy = ["allocated", "mixed", "completing", "draining", "failing"];
        busy.iter().any(|word| self.state.starts_with(word))
    }
}

/// The nodes of a list such as `n[1-64]`, in its order, or else all.
pub(crate) fn nodes(list: Option<&str>) -> Result<Vec<Node>> {
    let mut known = shown()?;
    let partitions = ask("scontrol", ["--all", "--oneliner", "show", "partition"], "")?;
    add_hidden(&mut known, &partitions, host_names)?;
    match list {
        Some(list) => choose(known, list, &host_names(list).unwrap_or_default()),
        None => Ok(known),
    }
}

/// How nodes are now, for a rollout that lasts longer than their states do.
pub(crate) struct States(HashMap<String, String>);

impl States {
    pub fn now() -> Result<Self> {
        Ok(Self(
            shown()?.into_iter().map(|it| (it.name, it.state)).collect(),
        ))
    }

    pub fn update(&self, node: &mut Node) {
        node.state = self.0.get(&node.name).map_or(HIDDEN, |it| it).to_owned();
    }
}

fn shown() -> Result<Vec<Node>> {
    let said = ask(
        "sinfo",
        ["--noheader", "--all", "--Node", "-o", "%N|%T|%m|%R"],
        "",
    )?;
    Ok(parse(&said))
}

fn host_names(list: &str) -> Result<String> {
    ask("scontrol", ["--", "show", "hostnames", list], "")
}

/// There is a row for each node in each of its partitions.
pub(crate) fn parse(rows: &str) -> Vec<Node> {
    let rows = rows.lines().map(|row| Vec::from_iter(row.splitn(4, '|')));
    let mut nodes = Vec::new();
    add(&mut nodes, rows.filter_map(|fields| fields.try_into().ok()));
    nodes
}

fn add<'a>(nodes: &mut Vec<Node>, rows: impl Iterator<Item = [&'a str; 4]>) {
    let names = nodes.iter().map(|node| node.name.clone());
    let mut positions: HashMap<String, usize> = names.zip(0..).collect();
    for [name, state, memory, partition] in rows {
        let position = *positions.entry(name.to_owned()).or_insert(nodes.len());
        if position == nodes.len() {
            nodes.push(Node {
                name: name.to_owned(),
                partitions: Vec::new(),
                memory: memory.parse().unwrap_or(1),
                state: state.to_owned(),
            });
        }
        let partitions = &mut nodes[position].partitions;
        if !partitions.iter().any(|known| known == partition) {
            partitions.push(partition.to_owned());
        }
    }
}

/// A partition names even the nodes that `sinfo` hides.
fn add_hidden(
    nodes: &mut Vec<Node>,
    partitions: &str,
    expand: impl Fn(&str) -> Result<String>,
) -> Result<()> {
    for line in partitions.lines() {
        let value = |key: &str| line.split(' ').find_map(|word| word.strip_prefix(key));
        if let (Some(name), Some(list)) = (value("PartitionName="), value("Nodes=")) {
            let shown = nodes
                .iter()
                .filter(|it| it.partitions.iter().any(|it| it == name));
            if value("TotalNodes=").and_then(|it| it.parse().ok()) > Some(shown.count()) {
                add(
                    nodes,
                    expand(list)?.lines().map(|node| [node, HIDDEN, "", name]),
                );
            }
        }
    }
    Ok(())
}

fn choose(known: Vec<Node>, list: &str, names: &str) -> Result<Vec<Node>> {
    let wrong = |text: &str| {
        let hint = "write names that `sinfo --Node` lists, as in --nodes 'n[1-64]'";
        Error::wrong_request(format!("Slurm has no node {text:?}"), hint)
    };
    let mut known: HashMap<String, Node> =
        known.into_iter().map(|it| (it.name.clone(), it)).collect();
    let mut seen = HashSet::new();
    let names = names.lines().filter(|name| seen.insert(*name));
    let chosen = names.map(|name| known.remove(name).ok_or_else(|| wrong(name)));
    let chosen: Vec<Node> = chosen.collect::<Result<_>>()?;
    match chosen.is_empty() {
        true => Err(wrong(list)),
        false => Ok(chosen),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: &str = "Welcome!\nn1|idle|8000|all\nn2|mixed|4000|all\nn1|idle|8000|gpu\n";

    fn described(nodes: &[Node]) -> Vec<String> {
        let describe = |it: &Node| {
            format!(
                "{} {} {:?}",
                it.name,
                it.partitions.join(","),
                it.condition()
            )
        };
        nodes.iter().map(describe).collect()
    }

    #[test]
    fn each_state_says_whether_a_job_would_start_or_wake_the_node() {
        for (states, expected) in [
            (
                "idle mixed allocated allocated+ completing planned mixed-",
                Condition::Open,
            ),
            ("maint reserved allocated$ mixed$", Condition::Reserved),
            (
                "drained draining fail failing inval reboot mixed@ drained$",
                Condition::Closed,
            ),
            (
                "down down* idle* unknown maint* reboot^ down$",
                Condition::Down,
            ),
            (
                "idle~ down~ drained~ idle# allocated# idle% idle! mixed! powered_down powering_up future",
                Condition::Asleep,
            ),
        ] {
            for state in states.split(' ') {
                assert_eq!(
                    parse(&format!("n|{state}|1|p"))[0].condition(),
                    expected,
                    "{state}"
                );
            }
        }
    }

    #[test]
    fn a_node_that_only_its_partitions_name_is_asleep() {
        let partitions = "PartitionName=all AllocNodes=ALL MaxNodes=9 Nodes=n[1-3] TotalNodes=3
PartitionName=gpu Nodes=n1 TotalNodes=1
PartitionName=none Nodes=(null) TotalNodes=0";
        let mut nodes = parse(ROWS);
        let expand = |list: &str| {
            assert_eq!(list, "n[1-3]");
            Ok("n1\nn2\nn3\n".to_owned())
        };
        add_hidden(&mut nodes, partitions, expand).unwrap();
        assert_eq!(
            described(&nodes),
            ["n1 all,gpu Open", "n2 all Open", "n3 all Asleep"]
        );
    }

    #[test]
    fn a_list_gives_each_of_its_nodes_once_in_its_order() {
        let chosen = |names| choose(parse(ROWS), "list", names).map_err(|it| it.to_string());
        assert_eq!(
            described(&chosen("n2\nn1\nn2").unwrap()),
            ["n2 all Open", "n1 all,gpu Open"]
        );
        assert_eq!(chosen("n1\nn9").unwrap_err(), "Slurm has no node \"n9\"");
        assert_eq!(chosen("").unwrap_err(), "Slurm has no node \"list\"");
    }
}
