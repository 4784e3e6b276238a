mod survey;

use std::num::NonZeroUsize;

use rstore_builder::slurm::Node;
use rstore_builder::trial::Verdict;
use rstore_core::{ObjectId, StoreName};
use serde_json::{Value, json};

use crate::caches::CacheFlags;
use crate::context::Context;
use crate::error::{CommandError, Result};
use crate::fleet::{Answer, Fleet, FleetFlags};
use crate::output::{print_json, print_table, say};
use crate::testing::{TestFlags, Tested};
use survey::{Survey, status, undo};

/// Bring nodes' own stores to a release through Slurm: all of them, or none
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[arg(value_name = "NAME", required = true, requires = "nodes")]
    release: Option<StoreName>,
    /// The profile [default: the one that the release was made of]
    #[arg(short, long, value_name = "NAME")]
    profile: Option<StoreName>,
    /// Go to the first N nodes only
    #[arg(long, value_name = "N")]
    canary: Option<NonZeroUsize>,
    #[command(flatten)]
    fleet: FleetFlags,
    #[command(flatten)]
    caches: CacheFlags,
    #[command(flatten)]
    tests: TestFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each node's release and hash. The status is 1 if they have drifted apart
    Status(Survey),
    /// Take the nodes that are at the latest release back to what they had before
    Undo(Survey),
}

pub fn run(context: &Context, args: Args) -> Result {
    match (&args.action, &args.release) {
        (Some(Action::Status(survey)), _) => status(context, survey),
        (Some(Action::Undo(survey)), _) => undo(context, survey),
        (None, name) => roll_out(context, &args, name.as_ref().expect("clap requires it")),
    }
}

fn step(action: &str, profile: &StoreName, release: &StoreName, sequence: u64) -> Vec<String> {
    vec![
        action.to_owned(),
        profile.to_string(),
        release.to_string(),
        sequence.to_string(),
    ]
}

fn roll_out(context: &Context, args: &Args, name: &StoreName) -> Result {
    let (release, _) = args.caches.release(context, name)?;
    let mut fleet = Fleet::new(context, &args.fleet)?;
    fleet.variables.push(args.caches.variable_for_jobs());
    let all = fleet.nodes.len();
    fleet
        .nodes
        .truncate(args.canary.map_or(all, NonZeroUsize::get));
    let (profile, sequence) = (
        args.profile.as_ref().unwrap_or(&release.profile),
        release.sequence,
    );
    let none_switched = |error: CommandError| {
        error.hint("mend those nodes or leave them out of --nodes, and run this again")
    };
    let summary = "no node was switched, since these cannot take the release:";

    let object_for = |node: &Node| match &node.unavailable {
        Some(why) => Err(why.clone()),
        None => release
            .prefix_for(&node.partitions)
            .map(|prefix| &prefix.object)
            .map_err(|error| error.to_string()),
    };
    fleet
        .require(fleet.nodes.iter().map(object_for).collect(), summary)
        .map_err(none_switched)?;
    let flags = [args.caches.for_jobs()?, args.tests.for_jobs()?].concat();
    say(format!(
        "staging and testing {name} {sequence}; nodes: {}",
        fleet.nodes.len()
    ));
    let staged: Vec<Answer<Tested>> = fleet.ask(|node| {
        let mut words = step("stage", profile, name, sequence);
        words.extend(object_for(node).map(ToString::to_string));
        words.extend(
            node.partitions
                .iter()
                .map(|name| format!("--partition={name}")),
        );
        [words, flags.clone()].concat()
    });
    let staged = fleet.require(staged, summary).map_err(none_switched)?;
    let on_gpu = |tested: &&Tested| {
        tested
            .tests
            .iter()
            .any(|test| test.result == Verdict::Passed)
    };
    say(format!(
        "nodes whose tests ran on a GPU: {} of {}",
        staged.iter().filter(on_gpu).count(),
        staged.len()
    ));

    say(
        "switching; if this is interrupted, `rstore rollout status` says where each node is, and the same command finishes it",
    );
    finish(context, &fleet, &step("switch", profile, name, sequence))?;
    if fleet.nodes.len() < all {
        say(format!(
            "note: nodes left as they were: {}; run this without --canary to go on",
            all - fleet.nodes.len()
        ));
    }
    Ok(())
}

/// The second phase, after which each node is named with where it is.
fn finish(context: &Context, fleet: &Fleet<'_>, step: &[String]) -> Result {
    let answers: Vec<Answer<ObjectId>> = fleet.ask(|_| step.to_vec());
    let nodes = fleet.nodes.iter().zip(&answers);
    if context.json {
        let nodes = nodes.map(|(node, answer)| json!({"node": node.name, "object": answer.as_ref().ok(), "error": answer.as_ref().err()}));
        print_json(&json!({"nodes": nodes.collect::<Value>()}))?;
    } else {
        print_table(nodes.map(|(node, answer)| {
            [
                node.name.clone(),
                answer
                    .as_ref()
                    .map_or("did not answer".to_owned(), ToString::to_string),
            ]
        }))?;
    }
    let summary = "the other nodes have switched, and these are whole but may not have:";
    let finished = fleet.require(answers, summary).map(drop);
    finished.map_err(|error| error.hint("the same command finishes it"))
}
