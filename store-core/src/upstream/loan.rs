//! One borrowed object: its link here, and the lease that keeps it in the store that lends it.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use serde::Serialize;

use crate::Borrower;
use crate::Borrowing;
use crate::{Claim, Error, IoContext, Layout, ObjectId, Result, Store, disk, roots};

#[derive(Debug, Serialize)]
pub struct Loan {
    pub object: ObjectId,
    pub from: PathBuf,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Leased,
    /// The lender cannot be told, so only its own roots keep the object.
    Unleased,
    /// The lender has collected it, or is not mounted.
    Lost,
}

impl Borrowing<'_> {
    /// Makes the link and the lease, where they are missing. False if the object has just gone.
    pub(super) fn borrow(&self, id: &ObjectId) -> Result<bool> {
        let Some(lender) = self.store.lender(id) else {
            return Ok(self.store.contains(id));
        };
        // Either its collector has finished, or it will find both the lease and the link.
        let _no_collection = lender.roots().pause_collection()?;
        if !lender.contains(id) {
            return Ok(false);
        }
        self.lease_from(&lender, id)?;
        if !self.store.is_borrowed(id) {
            // They come first, as for any object, and outlast the upstream.
            self.store
                .records()
                .record_object(&lender.object_record(id)?)?;
            for folder in [Layout::provenance, Layout::realisations] {
                self.copy_records(&folder(&lender.layout, id), &folder(&self.store.layout, id))?;
            }
            let link = self.store.layout.object(id);
            self.store.create_parent(&link)?;
            match std::os::unix::fs::symlink(lender.path(id), &link) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => made.doing("create", &link)?,
            }
            disk::flush_parent(&link)?;
        }
        Ok(true)
    }

    /// Nodes may each have a store at one path, so the time at which it was made is part of it.
    fn lease_file(&self, lender: &Store, id: &ObjectId) -> Result<PathBuf> {
        let format = self.store.layout.format();
        let made = format.metadata().doing("read", &format)?;
        let identity = format!(
            "{} {} {}",
            format.display(),
            made.mtime(),
            made.mtime_nsec()
        );
        let digest = blake3::hash(identity.as_bytes()).to_hex();
        Ok(lender
            .layout
            .leases()
            .join(format!("{id}@store-{}", &digest[..16])))
    }

    /// Does nothing where this host or this user may not write even the lender's leases.
    fn lease_from(&self, lender: &Store, id: &ObjectId) -> Result<()> {
        let file = self.lease_file(lender, id)?;
        if file.exists() {
            return Ok(());
        }
        let claim = Claim::Borrower(Borrower {
            store: self.store.layout.root().to_owned(),
            host: roots::host(),
        });
        match lender
            .open_leases()
            .and_then(|()| lender.write_json(&file, &claim))
        {
            Err(Error::Io { source, .. })
                if matches!(
                    source.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
                ) =>
            {
                self.store
                    .upstream
                    .iter()
                    .for_each(|it| it.unleased.store(true, Ordering::Relaxed));
                Ok(())
            }
            written => written,
        }
    }

    /// The lease to remove once a borrowed object's link has gone.
    pub(crate) fn lease_of(&self, id: &ObjectId) -> Option<PathBuf> {
        let lender = self
            .store
            .lender(id)
            .filter(|_| self.store.is_borrowed(id))?;
        self.lease_file(&lender, id).ok()
    }

    /// All that is borrowed. A lease that is missing is taken, if this host can.
    pub fn loans(&self) -> Result<Vec<Loan>> {
        let mut loans = Vec::new();
        for object in self.store.objects()? {
            if let Some(lender) = self.store.lender(&object) {
                let standing = match lender.contains(&object) && self.borrow(&object)? {
                    false => Standing::Lost,
                    true if self.lease_file(&lender, &object)?.exists() => Standing::Leased,
                    true => Standing::Unleased,
                };
                let from = lender.layout.root().to_owned();
                loans.push(Loan {
                    object,
                    from,
                    standing,
                });
            }
        }
        Ok(loans)
    }
}
