//! Naming an upstream in a store's settings.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Error, IoContext, Result, Store, disk};

impl Store {
    /// Builds on the store in `dir` from now on, and returns its real path. The rest of
    /// `config.toml` stays as it is.
    pub fn adopt_upstream(&mut self, dir: &Path) -> Result<PathBuf> {
        let known = self.upstream().map(|it| it.layout.root().to_owned());
        self.set_upstream(dir)?;
        let (file, root) = (self.layout.config(), dir.canonicalize().doing("find", dir)?);
        if let Some(known) = known {
            return match known.canonicalize().is_ok_and(|it| it == root) {
                true => Ok(root),
                false => Err(Error::NotThere {
                    problem: format!("this store's upstream is already {}", known.display()),
                    hint: format!("change `upstream` in {}", file.display()),
                }),
            };
        }
        let rest = disk::if_present(fs::read_to_string(&file)).doing("read", &file)?;
        let rest = rest
            .as_deref()
            .unwrap_or_default()
            .trim_start_matches('\u{feff}');
        // At the top, since a key that follows a table is that table's.
        let text = format!(
            "upstream = {}\n{rest}",
            toml::Value::from(root.display().to_string())
        );
        // It keeps its mode, since it may hold a cache's password.
        let mode = file.metadata().map_or(0o644, |found| found.mode() & 0o777);
        disk::replace(&file, |new| {
            let mut new = disk::create_file(new, mode)?;
            new.write_all(text.as_bytes()).and_then(|()| new.sync_all())
        })?;
        Ok(root)
    }
}
