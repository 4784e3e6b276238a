use rstore_builder::{Planner, Total, advice};
use serde_json::json;

use crate::args::caches::CacheFlags;
use crate::args::target;
use crate::error::Result;
use crate::output::{forecast, print, print_json, say};
use crate::settings::context::Context;

/// Say what differs from the last build, and so what will be rebuilt
#[derive(clap::Args)]
pub struct Args {
    target: String,
    #[command(flatten)]
    caches: CacheFlags,
}

pub fn run(context: &Context, args: Args) -> Result {
    let (store, mut settings) = (context.store()?, context.settings());
    settings.caches = args.caches.open(context, false)?;
    let targets = target::resolve(context, &store, std::slice::from_ref(&args.target))?;
    let top = targets.package()?;
    let work = Planner::new(&store, &targets.graph, &settings).explain(top)?;
    let total = Total::of(work.iter().map(|(task, _)| task));
    let steps = work.iter().filter_map(|(task, reasons)| {
        Some((
            task.action,
            &targets.graph[task.drv].name,
            reasons.as_ref()?,
        ))
    });
    let steps = Vec::from_iter(steps);
    if context.json {
        let steps = steps.iter().map(|(action, name, reasons)| json!({"action": action.to_string(), "name": name, "reasons": reasons}));
        let mut document = json!({"steps": steps.collect::<Vec<_>>()});
        forecast::add_total(&mut document, &total);
        return print_json(&document);
    }
    if total.is_large() {
        forecast::say_total(&total, |it| say(it));
        let tasks = work.iter().map(|(task, _)| task);
        advice(&targets.graph, tasks).for_each(|it| say(format!("note: {it}")));
    }
    if steps.is_empty() {
        return print(format!("{} is up to date", args.target));
    }
    for (action, name, reasons) in steps {
        print(format!("{action} {name}"))?;
        reasons
            .iter()
            .flat_map(|reason| reason.lines())
            .try_for_each(|line| print(format!("  {line}")))?;
    }
    Ok(())
}
