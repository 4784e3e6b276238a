use rstore_builder::fleet::{Follower, Sync, Synced};
use rstore_builder::{Event, slurm};
use rstore_core::StoreName;
use serde_json::json;

use crate::args::caches::CacheFlags;
use crate::args::testing::TestFlags;
use crate::error::Result;
use crate::output::progress::Display;
use crate::output::{command_typed, print, print_json};
use crate::settings::context::Context;

/// Bring this node to the latest release of a name
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "NAME")]
    release: StoreName,
    /// The profile [default: the one that the release was made of]
    #[arg(short, long, value_name = "NAME")]
    profile: Option<StoreName>,
    /// The node's partition, for a release that maps them [default: ask Slurm]
    #[arg(long, value_name = "NAME")]
    partition: Vec<String>,
    /// Switch only if the release's tests pass here
    #[arg(long)]
    test: bool,
    /// In a Slurm prolog or epilog, let a failure drain the node
    #[arg(long)]
    drain: bool,
    #[command(flatten)]
    tests: TestFlags,
    #[command(flatten)]
    caches: CacheFlags,
}

pub fn run(context: &Context, args: Args) -> Result {
    // A cache that is down would otherwise drain every node that starts a job.
    let is_forgiven = slurm::in_prolog() && !args.drain;
    match sync(context, args) {
        Err(error) if is_forgiven => {
            error
                .hint("the status is 0 so that Slurm does not drain this node; --drain lets it")
                .report();
            Ok(())
        }
        result => result,
    }
}

fn sync(context: &Context, args: Args) -> Result {
    let (store, display) = (&context.store()?, Display::default());
    let sync = Sync {
        offered: args.caches.release(context, &args.release)?,
        profile: args.profile,
        partitions: args.partition,
        tests: (args.test || args.tests.asks_for_tests()).then(|| args.tests.tests(context)),
    };
    let Synced {
        generation,
        switched,
    } = sync.run(&Follower {
        store,
        command: command_typed(),
        announce: crate::notes::announce,
        listener: &|event: Event<'_>| display.show(event),
    })?;
    let path = store.path(&generation.object);
    match context.json {
        true => {
            print_json(&json!({"path": path, "release": generation.release, "switched": switched}))
        }
        false => print(path.display()),
    }
}
