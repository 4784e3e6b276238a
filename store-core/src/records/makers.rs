//! Who built an output, and where. A push takes this along in the output's realisations.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Records;
use crate::{ObjectId, Provenance, Realisation, Result};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Maker {
    /// The first rstore recorded none.
    pub user: Option<String>,
    pub host: String,
    /// Seconds since 1970.
    pub finished: u64,
    pub rstore: String,
    /// It is the word of whoever pushed the object, and not this store's own record.
    pub pulled: bool,
}

/// This process's user, or the number of one who has no name.
pub fn user_name() -> String {
    let uid = nix::unistd::geteuid();
    let user = nix::unistd::User::from_uid(uid).ok().flatten();
    user.map_or(uid.to_string(), |user| user.name)
}

impl Maker {
    /// In a realisation's `meta`, as marks are.
    pub(crate) const KEY: &str = "rstore:maker";

    fn of(provenance: Provenance, pulled: bool) -> Self {
        Self {
            user: provenance.user,
            host: provenance.host,
            finished: provenance.finished,
            rstore: provenance.rstore,
            pulled,
        }
    }

    pub(crate) fn named_in(realisation: &Realisation) -> Option<Self> {
        serde_json::from_str(realisation.meta.get(Self::KEY)?).ok()
    }
}

impl fmt::Display for Maker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = self.user.as_deref().unwrap_or("?");
        write!(f, "{}@{}", user.escape_debug(), self.host.escape_debug())
    }
}

impl Records<'_> {
    /// One for each build that gave this object, here or where it was pulled from.
    pub fn makers(&self, id: &ObjectId) -> Result<Vec<Maker>> {
        let (own, realisations) = (self.provenance(id)?, self.realisations(id)?);
        let others = realisations
            .values()
            .filter(|it| !own.contains_key(&it.key));
        let mut makers = Vec::from_iter(others.filter_map(Maker::named_in));
        makers.extend(own.into_values().map(|it| Maker::of(it, false)));
        makers.sort();
        makers.dedup();
        Ok(makers)
    }

    /// As another store is to hear of it.
    pub(crate) fn name_maker(&self, id: &ObjectId, made: &mut Realisation) -> Result<()> {
        if let Some(provenance) = self.provenance(id)?.remove(&made.key) {
            let maker = serde_json::to_string(&Maker::of(provenance, true)).expect("it is plain");
            made.meta.insert(Maker::KEY.to_owned(), maker);
        }
        Ok(())
    }
}
