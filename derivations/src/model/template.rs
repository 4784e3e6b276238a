//! Recipe text in which inputs stand as markers, since their paths are not known until built.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use rstore_core::DerivationHash;
use serde::Serialize;

const OPEN: &str = "@rstore-input-";
const CLOSE: char = '@';

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Template {
    text: String,
    /// Found once, since planning asks for them many times.
    #[serde(skip)]
    markers: Vec<(Range<usize>, DerivationHash)>,
}

impl Template {
    pub(crate) fn new(text: String) -> Self {
        static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(OPEN));
        let marker_at = |start: usize| {
            let (hash, rest) = text[start + OPEN.len()..].split_once(CLOSE)?;
            let end = text.len() - rest.len();
            // An `@` that opens the next marker does not close this one.
            let is_closed = !text[end - 1..].starts_with(OPEN);
            Some((start..end, hash.parse().ok().filter(|_| is_closed)?))
        };
        let starts = FINDER.find_iter(text.as_bytes());
        Self {
            markers: starts.filter_map(marker_at).collect(),
            text,
        }
    }

    /// What a derivation becomes when a recipe puts it into a string.
    pub(crate) fn marker(input: DerivationHash) -> String {
        format!("{OPEN}{input}{CLOSE}")
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn contains(&self, text: &str) -> bool {
        self.text.contains(text)
    }

    pub fn inputs(&self) -> impl Iterator<Item = DerivationHash> {
        self.markers.iter().map(|(_, input)| *input)
    }

    pub fn render(&self, path_of: &dyn Fn(DerivationHash) -> String) -> String {
        let (mut rendered, mut done) = (String::with_capacity(self.text.len()), 0);
        for (place, input) in &self.markers {
            rendered.push_str(&self.text[done..place.start]);
            rendered.push_str(&path_of(*input));
            done = place.end;
        }
        rendered + &self.text[done..]
    }
}

#[test]
fn only_whole_markers_are_inputs() {
    let input = DerivationHash::of(&1);
    let whole = Template::marker(input);
    let unclosed = whole.trim_end_matches(CLOSE);
    for (text, rendered) in [
        (format!("é{whole}{whole}@é"), "é<><>@é".to_owned()),
        (format!("{OPEN}{whole}{OPEN}"), format!("{OPEN}<>{OPEN}")),
        (format!("{unclosed}{whole}"), format!("{unclosed}<>")),
        (format!("{OPEN}x@{unclosed}"), format!("{OPEN}x@{unclosed}")),
    ] {
        let template = Template::new(text);
        assert_eq!(template.render(&|_| "<>".to_owned()), rendered);
        assert_eq!(template.inputs().count(), rendered.matches("<>").count());
    }
}
