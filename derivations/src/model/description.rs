//! A derivation as people read it, with inputs by name, and how two such readings differ.

use std::collections::{BTreeMap, BTreeSet};

use rstore_core::{DerivationHash, without_credentials};
use serde::{Deserialize, Serialize};
use similar::{ChangeTag, TextDiff};

use crate::{Graph, Kind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    /// The gfx set and the variant.
    pub labels: BTreeMap<String, String>,
    /// Named texts under headings such as `phases`, with each input shown as `{NAME}`.
    pub sections: Vec<(String, Vec<(String, String)>)>,
    /// The inputs that are not built: sources, downloads and conda environments.
    fixed: BTreeMap<String, BTreeSet<DerivationHash>>,
}

impl Graph {
    pub fn describe(&self, drv: DerivationHash) -> Description {
        let by_name = |input: DerivationHash| format!("{{{}}}", self[input].name);
        let mut described = Description::default();
        let sections: Vec<(&str, Vec<(String, String)>)> = match &self[drv].kind {
            Kind::Source(source) if let Some(external) = source.external() => {
                let places = external.record.places.iter();
                let places =
                    places.map(|(place, hash)| (place.display().to_string(), hash.to_string()));
                vec![("external", places.collect())]
            }
            Kind::Source(source) => {
                vec![("source", vec![("object".into(), source.id.to_string())])]
            }
            Kind::Download(download) => {
                let urls = download
                    .urls
                    .iter()
                    .map(|url| (url.to_string(), download.sha256.to_string()));
                let rev = download
                    .git
                    .iter()
                    .map(|git| ("rev".into(), git.rev().into()));
                let git = download.git.as_ref().map(|_| ("git", rev.collect()));
                [("urls", urls.collect())].into_iter().chain(git).collect()
            }
            Kind::Conda(packages) => {
                let packages = packages
                    .iter()
                    .map(|p| (p.file.clone(), p.sha256.to_string()));
                vec![("packages", packages.collect())]
            }
            Kind::Build(build) => {
                described.labels = build.variant.clone();
                described
                    .labels
                    .insert("gfx".to_owned(), build.gfx.to_string());
                let shell = build.shell.render(&by_name);
                let phases = build.render_phases(&by_name).into_iter();
                let checks = build
                    .checks
                    .iter()
                    .map(|(name, text)| (name.clone(), text.render(&by_name)));
                vec![
                    ("shell", vec![("program".into(), shell.program)]),
                    ("env", shell.env.into_iter().collect()),
                    ("links", shell.links.into_iter().collect()),
                    (
                        "phases",
                        phases.map(|phase| (phase.name, phase.script)).collect(),
                    ),
                    ("checks", checks.collect()),
                ]
            }
        };
        // Records hold this, and everyone may read them.
        let public = |(name, text): (String, String)| (name, without_credentials(&text).into());
        described.sections = sections
            .into_iter()
            .map(|(title, texts)| (title.into(), texts.into_iter().map(public).collect()))
            .collect();
        for input in self[drv]
            .inputs()
            .into_iter()
            .filter(|input| self[*input].as_build().is_none())
        {
            described
                .fixed
                .entry(self[input].name.to_string())
                .or_default()
                .insert(input);
        }
        described
    }
}

/// Each key whose value differs, with its earlier and its present value.
fn changes<'a, K: Ord, V: PartialEq>(
    earlier: &'a BTreeMap<K, V>,
    now: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, Option<&'a V>, Option<&'a V>)> {
    let keys: BTreeSet<&K> = earlier.keys().chain(now.keys()).collect();
    let all = keys
        .into_iter()
        .map(|key| (key, earlier.get(key), now.get(key)));
    all.filter(|(_, earlier, now)| earlier != now)
}

fn verb<T>(earlier: Option<T>, now: Option<T>) -> &'static str {
    match (earlier, now) {
        (None, _) => "is new",
        (_, None) => "is gone",
        _ => "changed",
    }
}

impl Description {
    /// One entry for each difference. That of a script goes on with the lines that changed.
    pub fn differences(&self, earlier: &Self) -> Vec<String> {
        let or_none = |value: Option<&String>| value.cloned().unwrap_or("none".to_owned());
        let labels = changes(&earlier.labels, &self.labels)
            .map(|(key, old, new)| format!("{key}: {} -> {}", or_none(old), or_none(new)));
        let inputs = changes(&earlier.fixed, &self.fixed)
            .map(|(name, old, new)| format!("the input {name} {}", verb(old, new)));
        let (old_texts, new_texts) = (earlier.texts(), self.texts());
        let texts = changes(&old_texts, &new_texts).map(|((section, name), old, new)| {
            let mut entry = format!("{section}: {name} {}", verb(old, new));
            if let Some((old, new)) = old.zip(new) {
                let (old, new) = (lines(old), lines(new));
                let diff = TextDiff::from_slices(&old, &new);
                let changed = diff
                    .iter_all_changes()
                    .filter(|it| it.tag() != ChangeTag::Equal);
                entry.extend(changed.map(|it| format!("\n  {} {}", it.tag(), it.value())));
            }
            entry
        });
        labels.chain(inputs).chain(texts).collect()
    }

    fn texts(&self) -> BTreeMap<(&str, &str), &str> {
        let sections = self.sections.iter();
        let texts = sections.flat_map(|(title, texts)| texts.iter().map(move |text| (title, text)));
        texts
            .map(|(title, (name, text))| ((title.as_str(), name.as_str()), text.as_str()))
            .collect()
    }
}

/// Less the backslash that a line gains when another is added after it. One too long to read is cut between its quoted words.
fn lines(text: &str) -> Vec<&str> {
    let lines = text.lines().map(|line| line.trim_end_matches('\\').trim());
    let pieces = |line| str::split_inclusive(line, if str::len(line) > 400 { "' " } else { "\n" });
    lines.flat_map(pieces).collect()
}

#[test]
fn only_a_very_long_line_is_cut() {
    assert_eq!(lines("echo 'a' 'b' \\\n\n c"), ["echo 'a' 'b'", "c"]);
    assert_eq!(lines(&"'word' ".repeat(100)).len(), 100);
}
