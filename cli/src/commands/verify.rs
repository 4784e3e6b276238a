use rstore_builder::inspect::{Verified, verify};
use rstore_core::Damage;
use serde_json::{Value, json};

use crate::args::building::BuildFlags;
use crate::args::caches::CacheFlags;
use crate::args::target;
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
    let targets = target::resolve(context, &store, &args.targets)?;
    let Verified {
        count,
        damaged,
        records,
        repaired,
    } = match args.repair {
        true => {
            BuildFlags::with_caches(args.caches).run(context, &store, &targets, |it| it.repair())?
        }
        false => verify(&store, &targets).map_err(|error| context.explain(error))?,
    };
    let repaired = Vec::from_iter(repaired.iter().map(|id| store.path(id)));
    for path in &repaired {
        say(format!("repaired {}", path.display()));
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
