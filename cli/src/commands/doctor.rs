use std::path::PathBuf;

use rstore_builder::host::Examination;
use rstore_core::StoreName;
use serde_json::json;

use crate::error::{CommandError, Result};
use crate::output::{print, print_json};
use crate::settings::context::Context;

/// Examine this shell and machine, or a program, and say how to mend what is wrong
#[derive(clap::Args)]
pub struct Args {
    /// Show which HIP and HSA libraries this program would load
    program: Option<PathBuf>,
    /// The profile that should be in use [default: the one that ROCM_PATH names, else `default`]
    #[arg(short, long, value_name = "NAME")]
    profile: Option<StoreName>,
}

pub fn run(context: &Context, args: Args) -> Result {
    let examination = Examination {
        program: args.program,
        profile: args.profile,
        socket_filter: context.config.socket_filter,
    };
    let findings = examination.run(&context.store_in_use()?)?;
    let problems = findings
        .iter()
        .filter(|finding| finding.hint.is_some())
        .count();
    if context.json {
        print_json(&json!({"findings": findings, "problems": problems}))?;
    } else {
        findings
            .iter()
            .try_for_each(|finding| match &finding.hint {
                None if finding.is_unknown => print(format!("unknown  {}", finding.text)),
                None => print(format!("ok       {}", finding.text)),
                Some(hint) => print(format!("problem  {}\n         {hint}", finding.text)),
            })?;
    }
    match problems {
        0 => Ok(()),
        _ => Err(CommandError::silent(1)),
    }
}
