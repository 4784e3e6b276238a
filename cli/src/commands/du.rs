use rstore_core::Share;
use serde_json::json;

use crate::error::Result;
use crate::output::{print_json, print_table, size};
use crate::settings::context::Context;

/// Say how much each profile and each generation alone keeps alive
#[derive(clap::Args)]
pub struct Args {}

pub fn run(context: &Context, _: Args) -> Result {
    let store = context.existing_store()?;
    let survey = store.collector().survey(&context.policy())?;
    let (total, live) = (survey.total_size(), survey.size_kept_by(|_| true)?);
    let profiles = survey.profile_sizes()?;
    if context.json {
        return print_json(&json!({"size": total, "live": live, "profiles": profiles}));
    }
    let row = |label: String, share: Share| [label, size(share.size), size(share.alone)];
    let mut rows = vec![["", "keeps", "alone"].map(String::from)];
    for profile in profiles {
        rows.push(row(profile.name.to_string(), profile.share));
        let generations = profile.generations.iter();
        rows.extend(generations.map(|it| row(format!("  generation {}", it.number), it.share)));
    }
    let totals = [("all roots", live), ("the store", total)];
    rows.extend(totals.map(|(label, bytes)| [label.to_owned(), size(bytes), String::new()]));
    print_table(rows)
}
