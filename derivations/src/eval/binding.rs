//! Making an input of each external that a derivation's texts name.
//!
//! In a string it is a marker and then the host's path. Scripts get only the path.

use std::collections::BTreeSet;

use anyhow::ensure;
use rstore_core::DerivationHash;

use crate::{Derivation, ExternalRecord, Graph, Kind, Template};

pub(super) const MARKER: &str = "@rstore-external-";

/// In a sandbox, with a link to the list of each external's hashes.
const LISTS: &str = "/etc/rstore/externals";

/// Takes the markers out of a text, and adds their externals to `named`.
fn unmark(template: &mut Template, named: &mut BTreeSet<DerivationHash>) {
    let mut pieces = template.text().split(MARKER);
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece
            .split_once('@')
            .and_then(|(hash, rest)| Some((hash.parse().ok()?, rest)))
        {
            Some((external, rest)) => {
                named.insert(external);
                text.push_str(rest);
            }
            None => text.extend([MARKER, piece]),
        }
    }
    *template = Template::new(text);
}

/// Makes the externals that a build names into inputs, of its phases or else of a check.
pub(super) fn bind(derivation: &mut Derivation, graph: &Graph) -> anyhow::Result<()> {
    let Kind::Build(build) = &mut derivation.kind else {
        return Ok(());
    };
    let mut named = BTreeSet::new();
    let shell = &mut build.shell;
    let texts = shell.env.values_mut().chain(shell.links.values_mut());
    let texts = texts.chain([&mut shell.program]);
    let texts = texts.chain(build.phases.iter_mut().map(|phase| &mut phase.script));
    texts
        .filter(|it| it.contains(MARKER))
        .for_each(|it| unmark(it, &mut named));

    for script in build.checks.values_mut().filter(|it| it.contains(MARKER)) {
        let mut own = BTreeSet::new();
        unmark(script, &mut own);
        let lines = own
            .difference(&named)
            .map(|it| format!("\n# {}", Template::marker(*it)));
        *script = Template::new(script.text().to_owned() + &String::from_iter(lines));
    }
    let mut records = Vec::new();
    for external in named {
        ensure!(
            graph.contains(external),
            "a string holds an external that no recipe made"
        );
        let (name, list) = (
            &graph[external].name,
            Template::new(Template::marker(external)),
        );
        let earlier = shell.links.insert(format!("{LISTS}/{name}"), list);
        ensure!(
            earlier.is_none(),
            "two of its externals are called {name}; give each a name of its own"
        );
        records.extend(graph[external].as_external().map(|it| &it.record));
    }
    ExternalRecord::note_in(&mut derivation.meta, &records);
    Ok(())
}
