use std::collections::BTreeSet;

use rstore_core::{Damage, ObjectId};
use serde_json::{Value, json};

use crate::building::{BuildFlags, Building};
use crate::caches::CacheFlags;
use crate::context::Context;
use crate::error::{CommandError, Result};
use crate::output::{print, print_json, say};
use crate::target::Targets;

/// Rehash objects, and name each damaged file
#[derive(clap::Args)]
pub struct Args {
    /// Verify only these and their closures [default: the whole store]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Rebuild the index, and restore damaged objects from sound copies, caches or the targets' recipes
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    caches: CacheFlags,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.existing_store()?;
    let mut records = store.verify_records(args.repair)?;
    if args.repair {
        records.drain(..).for_each(|damage| {
            say(format!(
                "forgot the damaged record {}",
                damage.path.display()
            ))
        });
    }
    let targets = Targets::resolve(context, &store, &args.targets)?;
    let (count, mut damaged) = match args.targets.is_empty() {
        true => store.verify_all()?,
        false => store.verify_closure(targets.objects(context, &store)?.into_iter().collect())?,
    };
    let mut repaired = Vec::new();
    if args.repair {
        store.rebuild_index()?;
        let ids: Vec<ObjectId> = damaged.keys().cloned().collect();
        let flags = &BuildFlags::with_caches(args.caches);
        repair(
            &Building {
                context,
                flags,
                store: &store,
                targets: &targets,
            },
            &ids,
        )?;
        for id in ids {
            if store.verify(&id)?.is_empty() {
                say(format!("repaired {}", store.path(&id).display()));
                repaired.push(store.path(&id));
                damaged.remove(&id);
            }
        }
    }

    let files: Vec<&Damage> = damaged.values().flatten().chain(&records).collect();
    if context.json {
        let files = files.iter().map(|damage| json!({"path": damage.path.to_string_lossy(), "problem": damage.kind.to_string()}));
        print_json(
            &json!({"objects": count, "damaged": files.collect::<Vec<Value>>(), "repaired": repaired}),
        )?;
    } else {
        files
            .iter()
            .try_for_each(|damage| print(format!("{}: {}", damage.path.display(), damage.kind)))?;
    }
    if !records.is_empty() {
        return Err(
            CommandError::failed(format!("records damaged: {}", records.len()))
                .hint("run `rstore verify --repair`"),
        );
    }
    if damaged.is_empty() {
        say(format!("objects verified: {count}; none is damaged"));
        return Ok(());
    }
    let hint = if args.repair && !args.targets.is_empty() {
        "what is left did not come out the same when made again; `rstore add` its source, or take it from a cache"
    } else {
        "`rstore verify --repair TARGET` makes a package's damaged objects again from its recipe"
    };
    Err(CommandError::failed(format!("objects damaged: {} of {count}", damaged.len())).hint(hint))
}

fn repair(building: &Building<'_>, damaged: &[ObjectId]) -> Result {
    let Building { store, targets, .. } = building;
    let mut left = BTreeSet::new();
    for id in damaged {
        if !store.repair(id)? {
            left.insert(id);
        }
    }
    building.with_builder(|builder| {
        for id in left.clone() {
            if builder.pull(id, &BTreeSet::from([id.clone()]))?.is_some() {
                left.remove(id);
            }
        }
        // Inputs first, so that nothing is made again from a damaged one.
        let plan = builder.plan(&targets.derivations())?;
        for drv in &plan.order {
            if plan.steps[drv]
                .output
                .as_ref()
                .is_some_and(|id| left.remove(id))
            {
                builder.remake(*drv)?;
            }
        }
        Ok(())
    })
}
