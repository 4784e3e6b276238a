//! Gathering every download that some targets need, for a site with no network.

use std::fs;
use std::path::{Path, PathBuf};

use rstore_core::{DerivationHash, IoContext, disk};
use rstore_derivations::{Kind, Sha256};

use crate::Builder;
use crate::download::hash_of;
use crate::error::Result;

impl Builder<'_> {
    /// Fills `folder` as a mirror: each file is named by its SHA-256. Returns the files.
    pub fn gather(&self, targets: &[DerivationHash], folder: &Path) -> Result<Vec<PathBuf>> {
        self.graph.admit(targets)?;
        disk::create_folders(folder, 0o755)?;
        let mut files = Vec::new();
        let mut keep = |pin: Sha256, fetch: &dyn Fn() -> Result<PathBuf>| -> Result<()> {
            let file = folder.join(pin.to_string());
            if !files.contains(&file) {
                if hash_of(&file).ok() != Some(pin) {
                    fs::copy(fetch()?, &file).doing("write", &file)?;
                }
                files.push(file);
            }
            Ok(())
        };
        for drv in self.graph.in_order(targets) {
            let name = self.graph[drv].name.as_str();
            match &self.graph[drv].kind {
                Kind::Download(file) => keep(file.sha256, &|| {
                    self.downloader.fetch_download(self.store, name, file)
                })?,
                Kind::Conda(packages) => packages
                    .iter()
                    .try_for_each(|p| keep(p.sha256, &|| self.fetch_package(p)))?,
                Kind::Source(_) | Kind::Build(_) => {}
            }
        }
        Ok(files)
    }
}
