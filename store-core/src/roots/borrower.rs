//! Another store that holds an object of this one.

use std::io::ErrorKind;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::host;
use crate::{Layout, ObjectId, StoreName};

/// The store for which a lease holds an object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Borrower {
    pub store: PathBuf,
    pub(crate) host: StoreName,
}

impl Borrower {
    /// True only where the lender can see that the link has gone. A borrower's collection gives
    /// its leases back, so this is for stores that were simply deleted.
    pub(crate) fn has_let_go(&self, id: &ObjectId) -> bool {
        let link = Layout::new(&self.store).object(id).symlink_metadata();
        let is_gone =
            link.map_or_else(|it| it.kind() == ErrorKind::NotFound, |it| !it.is_symlink());
        // A home that is not mounted just now looks empty too.
        is_gone && self.host == host() && self.store.parent().is_some_and(|it| it.is_dir())
    }
}
