//! Showing the work that a plan holds.

use std::time::Duration;

use rstore_builder::{Action, Task};
use rstore_derivations::Graph;

use crate::error::Result;
use crate::output::{duration, print_table, say};

pub fn total(tasks: &[Task]) -> Duration {
    tasks.iter().filter_map(|task| task.estimate).sum()
}

pub fn print(graph: &Graph, tasks: &[Task]) -> Result {
    let builds = tasks.iter().filter(|task| task.action == Action::Build);
    let (known, unknown): (Vec<&Task>, Vec<_>) = builds.partition(|task| task.estimate.is_some());
    let time = duration(total(tasks));
    match (known.len(), unknown.len()) {
        _ if tasks.is_empty() => say("nothing to do"),
        (0, 0) => {}
        (0, _) => {
            say("no estimate: these have no earlier build here, and no `time` in their recipes")
        }
        (_, 0) => say(format!("the builds take about {time}")),
        (_, count) => say(format!(
            "the builds take about {time}, not counting those with no figure: {count}"
        )),
    }
    print_table(tasks.iter().map(|task| {
        let estimate = task.estimate.map(duration).unwrap_or_default();
        [
            task.action.to_string(),
            graph[task.drv].name.to_string(),
            estimate,
        ]
    }))
}
