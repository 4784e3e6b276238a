use std::time::Duration;

use bytesize::ByteSize;
use rstore_core::{Policy, Store};
use serde_json::{Value, json};

use crate::args::target;
use crate::error::Result;
use crate::output::{joined, print, print_json, say, size};
use crate::settings::context::Context;

/// Remove what no root keeps
#[derive(clap::Args)]
pub struct Args {
    /// Say what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Retire all but N generations of each profile: the current one, and the way back from it
    #[arg(long, value_name = "N")]
    keep: Option<usize>,
    /// Retire generations that were replaced this long ago, such as 30d
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// Retire the oldest generations until the store fits in this size, such as 200G. Of these three
    /// flags, each that is given must allow a generation to go
    #[arg(long, value_name = "SIZE")]
    max_size: Option<ByteSize>,
    /// Also remove what only building needs: stage 1, the bootstrap, sources, unfinished builds
    #[arg(long)]
    build_inputs: bool,
    /// Name the roots that keep a target, and remove nothing
    #[arg(long, value_name = "TARGET")]
    why: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.existing_store()?;
    let mut policy = context.policy();
    (policy.keep, policy.older_than) = (args.keep, args.older_than);
    policy.max_size = args.max_size.map(|size| size.as_u64());
    policy.build_inputs = args.build_inputs;
    if let Some(target) = args.why {
        return why(context, &store, &policy, target);
    }
    let (collection, stuck) = match args.dry_run {
        true => (store.collector().plan_collection(&policy)?, Vec::new()),
        false => store.collector().collect(&policy, |_| ())?,
    };
    let (retire, free) = if args.dry_run {
        ("would retire", "would free")
    } else {
        ("retired", "freed")
    };
    let retired = collection
        .retired
        .iter()
        .map(|(profile, number)| format!("{profile}/{number}"));
    let retired: Vec<String> = retired.collect();
    let removed: Vec<_> = collection.objects.iter().map(|id| store.path(id)).collect();
    let (freed, uninspected) = (collection.freed, collection.survey.uninspected);
    for path in stuck {
        say(format!(
            "note: {} could not be removed; its owner's `rstore gc` can",
            path.display()
        ));
    }
    if uninspected > 0 {
        say(format!(
            "note: processes that could not be inspected: {uninspected}; `rstore lease` covers other users' work"
        ));
    }
    if let Some(limit) = policy.max_size
        && let left = collection.survey.size_kept_by(|_| true)?
        && left > limit
    {
        say(format!(
            "note: roots still keep {}, which is over --max-size; see `rstore du`",
            size(left)
        ));
    }
    if context.json {
        return print_json(&json!({
            "removed": removed,
            "freed": freed.bytes,
            "inodes": freed.inodes,
            "retired": retired,
            "litter": collection.litter.iter().map(|path| path.to_string_lossy()).collect::<Value>(),
            "uninspected": uninspected,
        }));
    }
    removed.iter().try_for_each(|path| print(path.display()))?;
    if !retired.is_empty() {
        say(format!("{retire} generations {}", retired.join(", ")));
    }
    say(format!(
        "{free} {} and {} inodes (objects: {}; logs, downloads and other leftovers: {})",
        size(freed.bytes),
        freed.inodes,
        removed.len(),
        collection.litter.len(),
    ));
    Ok(())
}

fn why(context: &Context, store: &Store, policy: &Policy<'_>, target: String) -> Result {
    let id = target::built(context, store, &[target])?.remove(0);
    let survey = store.collector().survey(policy)?;
    let reasons = survey.why(&id)?;
    if context.json {
        let roots = reasons
            .iter()
            .map(|(root, chain)| json!({"kind": root.kind, "name": root.name, "chain": chain}));
        return print_json(&json!({"path": store.path(&id), "roots": roots.collect::<Value>()}));
    }
    if reasons.is_empty() {
        return print(format!("no root keeps {id}"));
    }
    reasons.iter().try_for_each(|(root, chain)| {
        let chain = joined(chain.iter().map(|id| &id.name), " -> ");
        print(format!("{} {}: {chain}", root.kind, root.name))
    })
}
