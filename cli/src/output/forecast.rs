//! Showing the work that a plan holds.

use std::time::Duration;

use rstore_builder::{Task, Total, advice};
use rstore_derivations::Graph;
use serde_json::{Value, json};

use crate::error::Result;
use crate::output::{duration, joined, print_table, say, size};

/// Says what is not zero.
pub fn say_total(total: &Total, say: impl Fn(&str)) {
    let time = duration(total.time.max(Duration::from_secs(1)));
    match (total.timed, total.untimed) {
        (0, 0) => {}
        (0, _) => {
            say("no estimate: these have no earlier build here, and no `time` in their recipes")
        }
        (_, 0) => say(&format!("the builds take about {time}")),
        (_, count) => say(&format!(
            "the builds take about {time}, not counting those with no figure: {count}"
        )),
    }
    let sizes = [
        (total.download, "downloads {}"),
        (total.disk, "needs about {} of disk"),
    ];
    let sizes = sizes.iter().filter(|(bytes, _)| *bytes >= 1 << 20);
    let sizes = joined(
        sizes.map(|(bytes, text)| text.replace("{}", &size(*bytes))),
        ", and ",
    );
    if !sizes.is_empty() {
        say(&format!("this {sizes}"));
    }
}

/// Adds the total to a command's JSON.
pub fn add_total(document: &mut Value, total: &Total) {
    document["estimated_seconds"] = json!(total.time.as_secs_f64());
    document["download_bytes"] = json!(total.download);
    document["disk_bytes"] = json!(total.disk);
}

pub fn print(graph: &Graph, tasks: &[Task]) -> Result {
    if tasks.is_empty() {
        say("nothing to do");
    }
    say_total(&Total::of(tasks), |it| say(it));
    advice(graph, tasks).for_each(|it| say(format!("note: {it}")));
    print_table(tasks.iter().map(|task| {
        let download = (task.download > 0).then(|| size(task.download));
        let estimate = task.estimate.map(duration).or(download).unwrap_or_default();
        [
            task.action.to_string(),
            graph[task.drv].name.to_string(),
            estimate,
        ]
    }))
}
