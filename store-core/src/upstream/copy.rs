//! Copying what is borrowed, after which a store needs its upstream no more.

use std::fs;
use std::path::Path;

use crate::Borrowing;
use crate::{IoContext, ObjectId, Result, disk};

impl Borrowing<'_> {
    /// Puts a copy in the place of each borrowed object, and takes over the upstream's records.
    /// Returns the objects.
    pub fn copy_borrowed(&self) -> Result<Vec<ObjectId>> {
        if let Some(upstream) = self.store.upstream() {
            // Or all that was only looked up there, such as the LLVM stages, would be built again.
            for (from, to) in upstream
                .layout
                .build_knowledge()
                .iter()
                .zip(self.store.layout.build_knowledge())
            {
                self.copy_records(from, &to)?;
            }
        }
        let mut borrowed = self.store.objects()?;
        borrowed.retain(|id| self.store.is_borrowed(id));
        let mut copied = self.store.referrers_first(borrowed);
        copied.reverse();
        let leases: Vec<_> = copied.iter().flat_map(|id| self.lease_of(id)).collect();
        for id in &copied {
            self.store.roots().hold(id)?;
            let (manifest, tree, form) = (
                self.store.manifest(id)?,
                self.store.path(id),
                self.store.form_of(id),
            );
            self.store.publisher().write_object(
                &manifest,
                manifest.encode(),
                None,
                true,
                &|path, file| Ok(Box::new(file.open(&path.under(&tree), &form)?)),
            )?;
        }
        // Last, since a borrowed object needs its references where it lies.
        leases.iter().for_each(|lease| drop(fs::remove_file(lease)));
        Ok(copied)
    }

    /// Copies the files under `from` that are not under `to`.
    pub(super) fn copy_records(&self, from: &Path, to: &Path) -> Result<()> {
        for name in disk::names_in(from)?
            .iter()
            .filter(|name| !name.starts_with('.'))
        {
            let (from, to) = (from.join(name), to.join(name));
            if from.is_dir() {
                self.copy_records(&from, &to)?;
            } else if !to.exists() {
                self.store
                    .write_file(&to, &fs::read(&from).doing("read", &from)?)?;
            }
        }
        Ok(())
    }
}
