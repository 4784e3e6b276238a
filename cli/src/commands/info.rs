use std::time::Duration;

use rstore_builder::inspect::ObjectFacts;
use rstore_core::Provenance;
use rstore_derivations::ExternalRecord;
use serde_json::json;

use crate::args::target;
use crate::error::Result;
use crate::output::{date, duration, joined, print, print_json, print_table, size};
use crate::settings::context::Context;

/// Print an object's references, closure, sizes and provenance
#[derive(clap::Args)]
pub struct Args {
    target: String,
}

pub fn run(context: &Context, args: Args) -> Result {
    let store = context.store()?;
    let id = target::built(context, &store, &[args.target])?.remove(0);
    let ObjectFacts {
        references,
        closure,
        usable,
        made_by,
        externals,
        provenance,
        realisations,
    } = ObjectFacts::of(&store, &id)?;
    let (own_size, marks) = &closure[&id];
    let closure_size: u64 = closure.values().map(|(bytes, _)| bytes).sum();

    if context.json {
        return print_json(&json!({
            "path": store.path(&id),
            "references": Vec::from_iter(references.iter().map(|id| store.path(id))),
            "closure": Vec::from_iter(closure.keys().map(|id| store.path(id))),
            "size": own_size,
            "closure_size": closure_size,
            "usable": usable,
            "marks": marks,
            "made_by": made_by,
            "externals": externals,
            "provenance": provenance,
            "derivations": realisations,
        }));
    }

    let mut rows = vec![
        ("path", store.path(&id).display().to_string()),
        (
            "size",
            format!(
                "{}, and {} with its closure",
                size(*own_size),
                size(closure_size)
            ),
        ),
    ];
    rows.extend((!usable).then(|| ("usable", "no: its checks have not passed".to_owned())));
    rows.extend(
        provenance
            .iter()
            .map(|provenance| ("made", describe(provenance))),
    );
    let pulled = made_by.iter().filter(|it| it.pulled);
    rows.extend(pulled.map(|it| {
        (
            "made",
            format!("{} by {it}, says its cache", date(it.finished)),
        )
    }));
    rows.extend(marks.iter().map(|mark| ("mark", mark.words().to_owned())));
    let described =
        |it: &ExternalRecord| ("external", format!("{it}, with the hash {}", it.content()));
    rows.extend(externals.iter().map(described));
    for realisation in &realisations {
        let variant = realisation
            .variant
            .iter()
            .map(|(key, value)| format!(" {key}={value}"));
        rows.push((
            "derivation",
            format!(
                "{} {}{}",
                realisation.drv,
                realisation.gfx.join(","),
                joined(variant, "")
            ),
        ));
    }
    print_table(
        rows.into_iter()
            .map(|(label, text)| [label.to_owned(), text]),
    )?;
    print("\nClosure (* marks its own references)")?;
    print_table(closure.iter().map(|(member, (bytes, marks))| {
        let mark = if references.contains(member) {
            "*"
        } else {
            " "
        };
        [
            format!("{mark} {}", store.path(member).display()),
            size(*bytes),
            joined(marks.iter().map(|mark| mark.words()), ", "),
        ]
    }))
}

fn describe(provenance: &Provenance) -> String {
    let Provenance {
        host,
        rstore,
        usage,
        ..
    } = provenance;
    let time = |ms: u64| duration(Duration::from_millis(ms));
    let mut parts = vec![format!(
        "{} on {host} by rstore {rstore}",
        date(provenance.finished)
    )];
    parts.extend(provenance.user.iter().map(|user| format!("run by {user}")));
    if usage.wall_ms > 0 {
        // A phase that was killed could not record what it had used.
        let bound = if provenance.resumed { "at least " } else { "" };
        parts.push(format!(
            "in {bound}{} ({} of CPU)",
            time(usage.wall_ms),
            time(usage.cpu_ms)
        ));
        parts.push(format!("largest process {}", size(usage.peak_memory)));
    }
    parts.extend(provenance.resumed.then(|| "resumed".to_owned()));
    parts.join(", ")
}
