//! Roots that people take on purpose: pins, published modules and leases.
//!
//! Each is a file whose name starts with its object, which is kept even if the file
//! cannot be read.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::IoContext;
use crate::Roots;
use crate::{Borrower, Error, ObjectId, Result, Shell, disk};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Claim {
    Pin,
    /// As `PROFILE/VERSION`.
    Module(String),
    /// Until this time, by `Store::now`.
    Lease(u64),
    Job(SlurmJob),
    Shell(Shell),
    Borrower(Borrower),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SlurmJob {
    pub id: String,
    pub cluster: Option<String>,
    /// It stands for every job that was queued or running when the lease was taken.
    #[serde(default)]
    pub and_earlier: bool,
    /// When the last of those was submitted. Without it, they are the jobs with lower IDs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub submitted_by: Option<u64>,
}

impl SlurmJob {
    pub fn new(id: String, cluster: Option<String>) -> Self {
        Self {
            id,
            cluster,
            and_earlier: false,
            submitted_by: None,
        }
    }
}

impl Claim {
    fn is_lease(&self) -> bool {
        matches!(
            self,
            Self::Lease(_) | Self::Job(_) | Self::Shell(_) | Self::Borrower(_)
        )
    }

    /// Anyone can write a lease's file, so it may be anything.
    pub(crate) fn read(path: &Path) -> Option<Self> {
        serde_json::from_reader(disk::open_regular(path).ok()?.take(4096)).ok()
    }
}

impl Roots<'_> {
    /// Makes an object a root. A lease needs no right to write to the rest of the store.
    pub fn claim(&self, id: &ObjectId, claim: &Claim) -> Result<()> {
        // Either the collector has finished, and `contains` sees what it did, or it has
        // yet to read this file.
        let _no_collection = self.pause_collection()?;
        if !self.store.borrowing().secure(id)? {
            return Err(Error::Missing(id.clone()));
        }
        let path = if claim.is_lease() {
            self.store.open_leases()?;
            let name = format!("{id}@{}", disk::random_name());
            self.store.layout.leases().join(name)
        } else {
            self.store.layout.claims().join(file_name(id, claim))
        };
        if path.exists() {
            return Ok(());
        }
        self.store.write_json(&path, claim)
    }

    /// Takes back a pin or a module's claim. False if there was none.
    pub fn unclaim(&self, id: &ObjectId, claim: &Claim) -> Result<bool> {
        let path = self.store.layout.claims().join(file_name(id, claim));
        let was_there = path.exists();
        disk::remove_tree(&path)?;
        Ok(was_there)
    }
}

fn file_name(id: &ObjectId, claim: &Claim) -> String {
    let digest = blake3::hash(&crate::cbor::encode(claim)).to_hex();
    format!("{id}@{}", &digest[..16])
}

impl Roots<'_> {
    pub(crate) fn lease_to_shell(&self, id: &ObjectId, shell: &Shell) -> Result<()> {
        let folder = self.store.layout.leases();
        let owner = format!("@shell-{}-{}-", shell.host, nix::unistd::geteuid());
        // Each login would otherwise leave a file until the next collection.
        for name in disk::names_in(&folder)?
            .iter()
            .filter(|it| it.contains(&owner))
        {
            if let Some(Claim::Shell(earlier)) = Claim::read(&folder.join(name))
                && earlier.has_ended() == Some(true)
            {
                let _ = fs::remove_file(folder.join(name));
            }
        }
        let path = folder.join(format!("{id}{owner}{}", shell.pid));
        let text = serde_json::to_vec(&Claim::Shell(shell.clone())).doing("write", &path)?;
        let mut file = disk::create_file(&path, 0o644).doing("create", &path)?;
        // An empty lease would never end.
        let written = file.write_all(&text).doing("write", &path);
        written.inspect_err(|_| drop(fs::remove_file(&path)))
    }
}
