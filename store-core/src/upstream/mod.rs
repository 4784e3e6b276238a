//! Building on another store, which this one only reads.
//!
//! The upstream's records count where this store has none. Its objects are borrowed: each becomes
//! a symlink in this store's folder of objects, so that whatever names that folder runs as it is.

mod adopt;
mod copy;
mod loan;

use std::sync::atomic::Ordering;

use crate::store::Upstream;
use crate::{ObjectId, Result, Store};
pub use loan::{Loan, Standing};

/// A store's dealings with its upstream, or with those whose upstream it is.
#[derive(Clone, Copy)]
pub struct Borrowing<'a> {
    pub(crate) store: &'a Store,
}

impl Store {
    pub fn borrowing(&self) -> Borrowing<'_> {
        Borrowing { store: self }
    }
}

impl Borrowing<'_> {
    /// Whether something was borrowed just now, and its lender could not be told.
    pub fn has_borrowed_unleased(&self) -> bool {
        self.store
            .upstream
            .as_ref()
            .is_some_and(|it| it.unleased.load(Ordering::Relaxed))
    }

    /// Says whether an object can be used, after borrowing it if that is needed and possible.
    pub(crate) fn secure(&self, id: &ObjectId) -> Result<bool> {
        let Some(upstream) = &self.store.upstream else {
            return Ok(self.store.contains(id));
        };
        if !self.store.contains(id) {
            return Ok(false);
        }
        if self.store.lender(id).is_none() {
            return Ok(!self.needs_lost(upstream, id)?);
        }
        let mut settled = upstream.settled.lock().expect("no holder panics");
        if settled.contains(id) {
            return Ok(true);
        }
        let closure = self.store.closure([id])?;
        let closure = closure.into_iter().filter(|it| !settled.contains(it));
        // References first, so that no link is ever without them.
        for id in self
            .store
            .referrers_first(closure.collect())
            .into_iter()
            .rev()
        {
            if !self.borrow(&id)? {
                return Ok(false);
            }
            settled.insert(id);
        }
        Ok(true)
    }

    /// Such an object counts as absent, so that building it brings back what it needs.
    fn needs_lost(&self, upstream: &Upstream, id: &ObjectId) -> Result<bool> {
        let lost = upstream.lost.get_or_init(|| {
            let mut all = self.store.objects().unwrap_or_default();
            all.retain(|id| !self.store.contains(id));
            all
        });
        Ok(!lost.is_empty()
            && self
                .store
                .closure([id])?
                .intersection(lost)
                .any(|id| !self.store.contains(id)))
    }

    /// Twins for all objects that need one, so that those who build on this store copy none.
    /// Returns how many there are.
    pub fn prepare_for_borrowers(&self) -> Result<usize> {
        self.store.open_leases()?;
        let mut count = 0;
        for id in self
            .store
            .objects()?
            .iter()
            .filter(|id| !self.store.is_borrowed(id))
        {
            if self
                .store
                .object_record(id)
                .is_ok_and(|it| it.mentions_store)
                && self.store.roots().hold(id)?
            {
                self.store.publisher().logical_tree(id)?;
                count += 1;
            }
        }
        Ok(count)
    }
}
