//! One borrowed object: its link here, and the lease that keeps it in the store that lends it.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use crate::{Claim, Error, IoContext, Layout, ObjectId, Result, Store, StoreName, disk, roots};

/// The store for which a lease holds an object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Borrower {
    pub store: PathBuf,
    host: StoreName,
}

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

impl Borrower {
    /// True only where the lender can see that the link has gone. A borrower's collection gives
    /// its leases back, so this is for stores that were simply deleted.
    pub(crate) fn has_let_go(&self, id: &ObjectId) -> bool {
        let link = Layout::new(&self.store).object(id).symlink_metadata();
        let is_gone =
            link.map_or_else(|it| it.kind() == ErrorKind::NotFound, |it| !it.is_symlink());
        // A home that is not mounted just now looks empty too.
        is_gone && self.host == roots::host() && self.store.parent().is_some_and(|it| it.is_dir())
    }
}

impl Store {
    /// Makes the link and the lease, where they are missing. False if the object has just gone.
    pub(super) fn borrow(&self, id: &ObjectId) -> Result<bool> {
        let Some(lender) = self.lender(id) else {
            return Ok(self.contains(id));
        };
        // Either its collector has finished, or it will find both the lease and the link.
        let _no_collection = lender.pause_collection()?;
        if !lender.contains(id) {
            return Ok(false);
        }
        self.lease_from(&lender, id)?;
        if !self.is_borrowed(id) {
            // They come first, as for any object, and outlast the upstream.
            self.record_object(&lender.object_record(id)?)?;
            for folder in [Layout::provenance, Layout::realisations] {
                self.copy_records(&folder(&lender.layout, id), &folder(&self.layout, id))?;
            }
            let link = self.layout.object(id);
            self.create_parent(&link)?;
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
        let format = self.layout.format();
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
            store: self.layout.root().to_owned(),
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
                self.upstream
                    .iter()
                    .for_each(|it| it.unleased.store(true, Ordering::Relaxed));
                Ok(())
            }
            written => written,
        }
    }

    /// The lease to remove once a borrowed object's link has gone.
    pub(crate) fn lease_of(&self, id: &ObjectId) -> Option<PathBuf> {
        let lender = self.lender(id).filter(|_| self.is_borrowed(id))?;
        self.lease_file(&lender, id).ok()
    }

    /// All that is borrowed. A lease that is missing is taken, if this host can.
    pub fn loans(&self) -> Result<Vec<Loan>> {
        let mut loans = Vec::new();
        for object in self.objects()? {
            if let Some(lender) = self.lender(&object) {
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
