use std::num::NonZeroUsize;

use rstore_builder::Event;
use rstore_builder::fleet::{self, Access, Place, Rollout, Survey, Switched};
use rstore_core::StoreName;
use serde_json::{Value, json};

use crate::args::caches::CacheFlags;
use crate::args::fleet::FleetFlags;
use crate::args::testing::TestFlags;
use crate::error::Result;
use crate::output::progress::Display;
use crate::output::{print_json, print_table};
use crate::settings::context::Context;

/// Bring nodes' own stores to a release: all of them, or none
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
    Status {
        #[command(flatten)]
        survey: SurveyFlags,
        /// Have each node rehash what it is at. The status is 1 if one is damaged
        #[arg(long)]
        verify: bool,
    },
    /// Take the nodes that are at the latest release back to what they had before
    Undo(SurveyFlags),
}

#[derive(clap::Args)]
struct SurveyFlags {
    /// Only profiles that follow this release
    #[arg(value_name = "NAME")]
    release: Option<StoreName>,
    /// Only this profile
    #[arg(short, long, value_name = "NAME")]
    profile: Option<StoreName>,
    #[command(flatten)]
    fleet: FleetFlags,
}

impl SurveyFlags {
    fn request(self, context: &Context, verify: bool) -> Result<(Survey, Access)> {
        let Self {
            release,
            profile,
            fleet,
        } = self;
        Ok((
            Survey {
                release,
                profile,
                verify,
            },
            fleet.access(context)?,
        ))
    }
}

pub fn run(context: &Context, args: Args) -> Result {
    let display = Display::default();
    let listener = |event: Event<'_>| display.show(event);
    match args.action {
        Some(Action::Status { survey, verify }) => {
            let (survey, access) = survey.request(context, verify)?;
            let status = survey.status(&access)?;
            match context.json {
                true => print_json(&json!({"nodes": status.places}))?,
                false => print_table(status.places.iter().map(row))?,
            }
            Ok(status.verdict()?)
        }
        Some(Action::Undo(flags)) => {
            let (survey, access) = flags.request(context, false)?;
            show(context, &fleet::undo(&survey, &access, &listener)?)
        }
        None => {
            let name = args.release.expect("clap requires it");
            let (cache_flags, variable) = args.caches.for_jobs()?;
            let rollout = Rollout {
                release: args.caches.release(context, &name)?.release,
                profile: args.profile,
                canary: args.canary,
                cache_flags,
                tests: args.tests.tests(context),
            };
            let mut access = args.fleet.access(context)?;
            access.variables.push(variable);
            show(context, &rollout.run(&access, &listener)?)
        }
    }
}

fn row(place: &Place) -> [String; 5] {
    [
        place.node.clone(),
        place.profile.to_string(),
        match (&place.release, &place.error) {
            (Some(release), _) => format!("{} {}", release.name, release.sequence),
            (None, Some(_)) => "unknown".to_owned(),
            (None, None) if place.asleep => "powered down".to_owned(),
            (None, None) => "none".to_owned(),
        },
        place.object.iter().map(ToString::to_string).collect(),
        match (place.damaged.is_empty(), place.drift) {
            (false, _) => "damaged".to_owned(),
            (_, true) => "drift".to_owned(),
            _ => String::new(),
        },
    ]
}

fn show(context: &Context, switched: &Switched) -> Result {
    let nodes = switched
        .0
        .asked
        .iter()
        .map(|(node, answer)| (node.name.clone(), answer.as_ref()));
    let asleep = switched.0.asleep.iter().map(|node| node.name.clone());
    if context.json {
        let nodes =
            nodes.map(|(node, it)| json!({"node": node, "object": it.ok(), "error": it.err()}));
        print_json(
            &json!({"nodes": nodes.collect::<Value>(), "asleep": asleep.collect::<Value>()}),
        )?;
    } else {
        let nodes = nodes.map(|(node, it)| {
            [
                node,
                it.map_or("did not answer".to_owned(), ToString::to_string),
            ]
        });
        print_table(nodes.chain(asleep.map(|node| [node, "powered down".to_owned()])))?;
    }
    Ok(switched.verdict()?)
}
