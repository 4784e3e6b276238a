use rstore_builder::Event;
use rstore_builder::fleet::{self, Follower, standings};
use rstore_builder::slurm::ANSWER;
use rstore_builder::trial::Tests;
use rstore_core::{ObjectId, StoreName};
use serde::Serialize;
use serde_json::json;

use crate::args::caches::CacheFlags;
use crate::args::testing::TestFlags;
use crate::error::Result;
use crate::output::progress::Display;
use crate::output::{command_typed, print};
use crate::settings::context::Context;

/// Do what `rollout` or `test` asks of one node
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Args)]
struct Step {
    profile: StoreName,
    release: StoreName,
    sequence: u64,
}

#[derive(clap::Subcommand)]
enum Action {
    Stage {
        #[command(flatten)]
        step: Step,
        /// What the coordinator found in the release for this node
        object: ObjectId,
        #[arg(long)]
        partition: Vec<String>,
        /// Keep the tests off the GPUs, which jobs are using
        #[arg(long)]
        spare_gpus: bool,
        #[command(flatten)]
        caches: CacheFlags,
        #[command(flatten)]
        tests: TestFlags,
    },
    Switch(Step),
    Undo(Step),
    Status {
        #[arg(long)]
        verify: bool,
    },
    Test {
        object: ObjectId,
        #[command(flatten)]
        tests: TestFlags,
    },
}

fn answer(value: impl Serialize) -> Result {
    print(format!("{ANSWER}{}", json!(value)))
}

pub fn run(context: &Context, args: Args) -> Result {
    // Asking where a node is must not make a store there.
    if matches!(args.action, Action::Status { .. }) && !context.root.exists() {
        return answer(json!([]));
    }
    let (store, display) = (&context.store()?, Display::default());
    let node = Follower {
        store,
        command: command_typed(),
        announce: crate::notes::announce,
        listener: &|event: Event<'_>| display.show(event),
    };
    let plain = |Step {
                     profile,
                     release,
                     sequence,
                 }| fleet::Step {
        profile,
        release,
        sequence,
    };
    match args.action {
        Action::Stage {
            step,
            object,
            partition,
            spare_gpus,
            caches,
            tests,
        } => {
            let offered = caches.release(context, &step.release)?;
            let tests = Tests {
                spare_gpus,
                ..tests.tests(context)
            };
            answer(node.stage_expected(&plain(step), &object, &offered, &partition, &tests)?)
        }
        Action::Switch(step) => answer(node.switch(&plain(step))?.object),
        Action::Undo(step) => answer(node.undo(&plain(step))?.object),
        Action::Status { verify } => answer(standings(store, verify)?),
        Action::Test { object, tests } => {
            answer(tests.tests(context).try_on(store, &object, None)?)
        }
    }
}
