//! Building on another store, which this one only reads.
//!
//! The upstream's records count where this store has none. Its objects are borrowed: each becomes
//! a symlink in this store's folder of objects, so that whatever names that folder runs as it is.

mod copy;
mod loan;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use crate::object::relocate::Form;
use crate::{Error, Layout, ObjectId, Result, Store, disk};
pub use loan::{Borrower, Loan, Standing};

pub(crate) struct Upstream {
    pub store: Store,
    /// Those whose links and leases this process has seen to.
    settled: Mutex<HashSet<ObjectId>>,
    /// Links that led nowhere when this process first looked.
    lost: OnceLock<BTreeSet<ObjectId>>,
    unleased: AtomicBool,
}

/// Twins of borrowed objects that their own store lacks. They last as long as this process.
#[derive(Default)]
pub(crate) struct PassingTwins(pub Mutex<HashMap<ObjectId, PathBuf>>);

impl Drop for PassingTwins {
    fn drop(&mut self) {
        // The collector removes what is left.
        for twin in self
            .0
            .get_mut()
            .into_iter()
            .flat_map(|twins| twins.values())
        {
            let _ = disk::remove_tree(twin);
        }
    }
}

impl Store {
    /// Takes the store at `root` as this one's upstream, and trusts its records.
    pub fn set_upstream(&mut self, root: &Path) -> Result<()> {
        if !Layout::new(root).is_made() {
            return Err(Error::NotThere {
                problem: format!("the upstream {} is not a store that you can read", root.display()),
                hint: "name the folder that holds the site's `format` file; it is `upstream` in config.toml".to_owned(),
            });
        }
        let store = Self::open(root)?;
        if store.layout.root() == self.layout.root() {
            return Err(Error::NotThere {
                problem: format!("{} cannot be its own upstream", root.display()),
                hint: "name your own store with --store or RSTORE_ROOT".to_owned(),
            });
        }
        self.upstream = Some(Box::new(Upstream {
            store,
            settled: Mutex::default(),
            lost: OnceLock::new(),
            unleased: AtomicBool::new(false),
        }));
        Ok(())
    }

    pub fn upstream(&self) -> Option<&Store> {
        Some(&self.upstream.as_ref()?.store)
    }

    /// Whether something was borrowed just now, and its lender could not be told.
    pub fn has_borrowed_unleased(&self) -> bool {
        self.upstream
            .as_ref()
            .is_some_and(|it| it.unleased.load(Ordering::Relaxed))
    }

    /// The store in which an object's files lie, if that is not this one.
    pub(crate) fn lender(&self, id: &ObjectId) -> Option<Store> {
        match fs::read_link(self.layout.object(id)) {
            Ok(target) => Some(Self::at(Layout::new(target.parent()?.parent()?))),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                let upstream = self.upstream().filter(|upstream| upstream.contains(id))?;
                upstream
                    .lender(id)
                    .or_else(|| Some(Self::at(upstream.layout.clone())))
            }
            Err(_) => None,
        }
    }

    pub fn is_borrowed(&self, id: &ObjectId) -> bool {
        self.layout.object(id).is_symlink()
    }

    /// The form of the files at `path(id)`, which name the store that they lie in.
    pub(crate) fn form_of(&self, id: &ObjectId) -> Form {
        let lender = self.lender(id);
        Form::on_disk(&lender.as_ref().unwrap_or(self).layout.objects(), id.hash)
    }

    /// Says whether an object can be used, after borrowing it if that is needed and possible.
    pub(crate) fn secure(&self, id: &ObjectId) -> Result<bool> {
        let Some(upstream) = &self.upstream else {
            return Ok(self.contains(id));
        };
        if !self.contains(id) {
            return Ok(false);
        }
        if self.lender(id).is_none() {
            return Ok(!self.needs_lost(upstream, id)?);
        }
        let mut settled = upstream.settled.lock().expect("no holder panics");
        if settled.contains(id) {
            return Ok(true);
        }
        let closure = self.closure([id])?;
        let closure = closure.into_iter().filter(|it| !settled.contains(it));
        // References first, so that no link is ever without them.
        for id in self.referrers_first(closure.collect()).into_iter().rev() {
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
            let mut all = self.objects().unwrap_or_default();
            all.retain(|id| !self.contains(id));
            all
        });
        Ok(!lost.is_empty()
            && self
                .closure([id])?
                .intersection(lost)
                .any(|id| !self.contains(id)))
    }

    /// Twins for all objects that need one, so that those who build on this store copy none.
    /// Returns how many there are.
    pub fn prepare_for_borrowers(&self) -> Result<usize> {
        self.open_leases()?;
        let mut count = 0;
        for id in self.objects()?.iter().filter(|id| !self.is_borrowed(id)) {
            if self.object_record(id).is_ok_and(|it| it.mentions_store) && self.hold(id)? {
                self.logical_tree(id)?;
                count += 1;
            }
        }
        Ok(count)
    }
}
