//! Objects as sandboxes see them.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::Publisher;
use crate::object::publish::{hard_link, write_checked};
use crate::tree::content;
use crate::tree::relocate::Form;
use crate::tree::skeleton;
use crate::{Error, IoContext, Manifest, ObjectId, Result, Store};

impl Publisher<'_> {
    /// The tree to mount at an object's logical path.
    ///
    /// That is the object itself unless its files name the store. Then it is a twin, made on
    /// first use, that has those files in their logical form and hard links for the rest.
    pub fn logical_tree(&self, id: &ObjectId) -> Result<PathBuf> {
        let lender = self.store.lender(id);
        if !self.store.object_record(id)?.mentions_store {
            return Ok(lender.as_ref().unwrap_or(self.store).path(id));
        }
        if let Some(lender) = lender {
            return self.twin_of_borrowed(id, &lender);
        }
        let twin = self.store.layout.twin(id);
        if !twin.exists() {
            let _alone = self.store.locks().lock(&format!("twin {id}"), || ())?;
            if !twin.exists() {
                let manifest = self.store.manifest(id)?;
                self.place_tree(&manifest, &twin, false, |stage| {
                    self.fill_twin(id, &manifest, stage)
                })?;
            }
        }
        Ok(twin)
    }

    /// The lender's twin. A copy can share no file with the object, and so is not kept.
    fn twin_of_borrowed(&self, id: &ObjectId, lender: &Store) -> Result<PathBuf> {
        if lender.layout.twin(id).exists() {
            return Ok(lender.layout.twin(id));
        }
        let mut twins = self.store.passing_twins.0.lock().expect("no holder panics");
        if !twins.contains_key(id) {
            let (manifest, twin) = (
                lender.manifest(id)?,
                self.store
                    .roots()
                    .temporary_in(&self.store.layout.twins())?,
            );
            self.place_tree(&manifest, &twin, false, |stage| {
                lender.publisher().fill_twin(id, &manifest, stage)
            })?;
            twins.insert(id.clone(), twin);
        }
        Ok(twins[id].clone())
    }

    fn fill_twin(&self, id: &ObjectId, manifest: &Manifest, stage: &Path) -> Result<()> {
        let object = self.store.path(id);
        skeleton::create(manifest, stage, None)?;
        let on_disk = Form::on_disk(&self.store.layout.objects(), id.hash);
        let logical = Form::logical(id.hash);
        let files: Vec<_> = manifest.files().collect();
        files.into_par_iter().try_for_each(|(path, file)| {
            let (original, place) = (path.under(&object), path.under(stage));
            if !file.mentions_store() && hard_link(&original, &place) {
                return Ok(());
            }
            let input = file.open(&original, &on_disk).doing("read", &original)?;
            match write_checked(&input, file, &logical, &place) {
                Err(error) if content::is_mismatch(&error) => Err(Error::Damaged {
                    path: original,
                    reason: "its content has changed".to_owned(),
                }),
                other => other.doing("write", &place),
            }
        })
    }
}
