use rstore_core::Damage;
use serde_json::{Value, json};

use crate::args::building::{BuildFlags, Building};
use crate::args::caches::CacheFlags;
use crate::args::target::{TargetKind, Targets};
use crate::error::{CommandError, Result};
use crate::output::{print, print_json, say};
use crate::settings::context::Context;

/// Rehash objects, and name each damaged file
#[derive(clap::Args)]
pub struct Args {
    /// Verify only these and their closures [default: the whole store]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Rebuild the index, and restore damaged objects from sound copies, caches or recipes. It covers what the targets are built from too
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
    let building = Building {
        context,
        flags: &BuildFlags::with_caches(args.caches),
        store: &store,
        targets: &targets,
    };
    let packages = targets.derivations();
    let (count, mut damaged) = if args.targets.is_empty() {
        store.verify_all()?
    } else if args.repair {
        let mut tops = building.with_builder(|builder| builder.objects_below(&packages))?;
        tops.extend(targets.list.iter().filter_map(|target| match &target.kind {
            TargetKind::Object(id) => Some(id.clone()),
            TargetKind::Package { .. } => None,
        }));
        store.verify_closure(tops)?
    } else {
        store.verify_closure(targets.objects(context, &store)?.into_iter().collect())?
    };
    let mut repaired = Vec::new();
    if args.repair {
        for id in building.with_builder(|builder| builder.repair(&packages, &mut damaged))? {
            say(format!("repaired {}", store.path(&id).display()));
            repaired.push(store.path(&id));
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
        "what is left did not come out the same when made again, and builds now take the new output: install the packages again, or repair --from a cache"
    } else {
        "`rstore verify --repair TARGET` makes a package's damaged objects again from its recipe"
    };
    Err(CommandError::failed(format!("objects damaged: {} of {count}", damaged.len())).hint(hint))
}
