use rstore_builder::{Planner, Targets};
use rstore_core::StoreName;
use serde_json::json;

use crate::args::slurm::SbatchFlag;
use crate::args::target;
use crate::args::testing::TestFlags;
use crate::error::Result;
use crate::output::{markdown, print, print_json};
use crate::settings::context::Context;

/// Write a Markdown report of how builds and tests went. It builds nothing
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "TARGET", required_unless_present = "profile")]
    targets: Vec<String>,
    /// Also test this profile, and without a TARGET report on its members
    #[arg(short, long, value_name = "NAME")]
    profile: Option<StoreName>,
    #[command(flatten)]
    tests: TestFlags,
    #[command(flatten)]
    sbatch: SbatchFlag,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let mut typed = args.targets.clone();
    if let Some(name) = args.profile.clone().filter(|_| typed.is_empty()) {
        typed = Targets::names_of(&store, &store.profile(name).current()?.members);
    }
    let targets = target::resolve(context, &store, &typed)?;
    let found =
        Planner::new(&store, &targets.graph, &context.settings()).report(&targets.derivations())?;

    let job = args.sbatch.site_if_asked(context)?;
    let tested = args.profile.map(|name| {
        args.tests
            .tests(context)
            .try_profile(&store, &name, job.as_ref())
    });
    let text = markdown::report(found, tested.transpose()?);
    match context.json {
        true => print_json(&json!({"markdown": text})),
        false => print(text),
    }
}
