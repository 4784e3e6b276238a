use serde_json::json;

use crate::args::profile::ProfileFlag;
use crate::args::slurm::SbatchFlag;
use crate::args::testing::TestFlags;
use crate::error::{CommandError, Result};
use crate::output::markdown::test_rows;
use crate::output::{print_json, print_table, say};
use crate::settings::context::Context;

/// Try a profile outside the sandbox: here, or with --sbatch in a job
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: ProfileFlag,
    #[command(flatten)]
    tests: TestFlags,
    #[command(flatten)]
    sbatch: SbatchFlag,
}

pub fn run(context: &Context, args: Args) -> Result {
    let (store, name) = (context.store()?, &args.which.profile);
    let job = args.sbatch.site_if_asked(context)?;
    let tested = args
        .tests
        .tests(context)
        .try_profile(&store, name, job.as_ref())?;
    if tested.tests.is_empty() {
        return Err(
            CommandError::wrong_request(format!("the profile {name} has no tests"))
                .hint("install `rocm` in it, or pass --script FILE"),
        );
    }
    if context.json {
        print_json(&json!(tested))?;
    } else {
        print_table(test_rows(&tested))?;
    }
    say(match tested.gpus.is_empty() {
        true => format!(
            "note: {} has no AMD GPU, so nothing was run on one",
            tested.host
        ),
        false => format!("the GPUs of {}: {}", tested.host, tested.gpus.join(", ")),
    });
    Ok(tested.verdict()?)
}
