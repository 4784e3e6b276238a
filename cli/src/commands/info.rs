use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use rstore_core::{ObjectId, Provenance};
use rstore_derivations::ExternalRecord;
use serde_json::json;

use crate::args::target::Targets;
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
    let id = Targets::resolve(context, &store, &[args.target])?
        .objects(context, &store)?
        .remove(0);
    if !store.contains(&id) {
        return Err(rstore_core::Error::Missing(id).into());
    }
    let record = store.object_record(&id)?;
    let closure = store.closure([&id])?;
    let sizes = closure.iter().map(|id| Ok(store.object_record(id)?.size));
    let sizes: Vec<u64> = sizes.collect::<Result<_>>()?;
    let closure_size: u64 = sizes.iter().sum();
    let (provenance, realisations) = (store.provenance(&id)?, store.realisations(&id)?);
    let (usable, marks) = (store.is_usable(&id)?, store.marks(&id)?);
    let externals = ExternalRecord::below(&store, [&id])?;

    if context.json {
        let paths = |ids: &BTreeSet<ObjectId>| -> Vec<PathBuf> {
            ids.iter().map(|id| store.path(id)).collect()
        };
        return print_json(&json!({
            "path": store.path(&id),
            "references": paths(&record.references),
            "closure": paths(&closure),
            "size": record.size,
            "closure_size": closure_size,
            "usable": usable,
            "marks": marks,
            "made_by": store.makers(&id)?,
            "externals": externals.keys().collect::<Vec<_>>(),
            "provenance": provenance.values().collect::<Vec<_>>(),
            "derivations": realisations.values().collect::<Vec<_>>(),
        }));
    }

    let mut rows = vec![
        ("path", store.path(&id).display().to_string()),
        (
            "size",
            format!(
                "{}, and {} with its closure",
                size(record.size),
                size(closure_size)
            ),
        ),
    ];
    rows.extend((!usable).then(|| ("usable", "no: its checks have not passed".to_owned())));
    rows.extend(
        provenance
            .values()
            .map(|provenance| ("made", describe(provenance))),
    );
    let pulled = store.makers(&id)?.into_iter().filter(|it| it.pulled);
    rows.extend(pulled.map(|it| {
        (
            "made",
            format!("{} by {it}, says its cache", date(it.finished)),
        )
    }));
    rows.extend(marks.iter().map(|mark| ("mark", mark.words().to_owned())));
    let described =
        |it: &ExternalRecord| ("external", format!("{it}, with the hash {}", it.content()));
    rows.extend(externals.keys().map(described));
    for realisation in realisations.values() {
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
    print_table(closure.iter().zip(sizes).map(|(member, bytes)| {
        let mark = if record.references.contains(member) {
            "*"
        } else {
            " "
        };
        [
            format!("{mark} {}", store.path(member).display()),
            size(bytes),
            joined(
                store
                    .marks(member)
                    .iter()
                    .flatten()
                    .map(|mark| mark.words()),
                ", ",
            ),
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
