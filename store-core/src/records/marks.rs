//! What was unusual in an output's making. Marks go wherever its realisations go.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::Records;
use crate::{BuildKey, ObjectId, Provenance, Realisation, Result};

/// In a realisation's `meta`, since format version 1 refuses a signed record with another field.
pub(crate) const KEY: &str = "rstore:marks";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    Edited,
    EditedInput,
    Mended,
    CompilerCache,
    SocketFilter,
}

impl Mark {
    const ALL: [Self; 5] = [
        Self::Edited,
        Self::EditedInput,
        Self::Mended,
        Self::CompilerCache,
        Self::SocketFilter,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Edited => "edited",
            Self::EditedInput => "edited-input",
            Self::Mended => "mended",
            Self::CompilerCache => "compiler-cache",
            Self::SocketFilter => "socket-filter",
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Edited => "edited by hand in `rstore shell`",
            Self::EditedInput => "built on something that was edited by hand",
            Self::Mended => "resumed after an edit to its recipe",
            Self::CompilerCache => "with the compiler cache",
            Self::SocketFilter => "with the socket filter",
        }
    }
}

impl Provenance {
    fn marks(&self) -> impl Iterator<Item = Mark> + use<> {
        let are_set = [
            self.edited,
            self.edited_input,
            self.mended,
            self.compiler_cache,
            self.socket_filter,
        ];
        (Mark::ALL.into_iter().zip(are_set)).filter_map(|(mark, is_set)| is_set.then_some(mark))
    }
}

impl Realisation {
    /// By name, so that those of a later rstore are passed on too.
    pub(crate) fn take_marks(&mut self) -> BTreeSet<String> {
        let names = self.meta.remove(KEY).unwrap_or_default();
        names.split_terminator(',').map(str::to_owned).collect()
    }

    pub(crate) fn set_marks(&mut self, marks: BTreeSet<String>) {
        if !marks.is_empty() {
            self.meta
                .insert(KEY.to_owned(), Vec::from_iter(marks).join(","));
        }
    }
}

impl Records<'_> {
    pub fn marks(&self, id: &ObjectId) -> Result<Vec<Mark>> {
        let names = self.mark_names(id, None)?;
        Ok(Vec::from_iter(
            Mark::ALL
                .into_iter()
                .filter(|mark| names.contains(mark.name())),
        ))
    }

    /// Of one key's build of the object, or of all.
    pub(crate) fn mark_names(
        &self,
        id: &ObjectId,
        key: Option<BuildKey>,
    ) -> Result<BTreeSet<String>> {
        let is_meant = |other: BuildKey| key.is_none_or(|key| key == other);
        let made = self
            .provenance(id)?
            .into_iter()
            .filter(|(key, _)| is_meant(*key));
        let own = made.flat_map(|(_, provenance)| provenance.marks());
        let heard = self
            .realisations(id)?
            .into_values()
            .filter(|it| is_meant(it.key));
        let heard = heard.flat_map(|mut realisation| realisation.take_marks());
        Ok(own
            .map(|mark| mark.name().to_owned())
            .chain(heard)
            .collect())
    }

    /// For when a key has just been built from nothing, and gave this very object again.
    pub fn renew_marks(&self, id: &ObjectId, key: BuildKey) -> Result<()> {
        let made = self.provenance(id)?.remove(&key).unwrap_or_default();
        for mut realisation in self
            .realisations(id)?
            .into_values()
            .filter(|it| it.key == key)
        {
            realisation.take_marks();
            realisation.set_marks(made.marks().map(|mark| mark.name().to_owned()).collect());
            self.store
                .write_json(&self.realisation_file(id, realisation.drv), &realisation)?;
        }
        Ok(())
    }
}
