//! The `format` file: what a store settles when it is made.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Error, IoContext, LOGICAL_STORE, Layout, Result, disk};

const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Format {
    version: u32,
    /// Relocated files name this place, so the store works nowhere else.
    location: PathBuf,
}

impl Format {
    pub fn read(layout: &Layout) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let path = layout.format();
        let Some(text) = disk::if_present(fs::read_to_string(&path)).doing("read", &path)? else {
            return Ok(None);
        };
        let damaged = |error: toml::de::Error| Error::Damaged {
            path: path.clone(),
            reason: error.message().to_owned(),
        };
        let Versioned { version } = toml::from_str(&text).map_err(damaged)?;
        if version > VERSION {
            return Err(Error::NewerFormat {
                path: layout.root().to_owned(),
                found: version,
                newest: VERSION,
            });
        }
        let format: Self = toml::from_str(&text).map_err(damaged)?;
        // Another host may reach the same folder through a link.
        if fs::canonicalize(&format.location).ok().as_deref() != Some(layout.root()) {
            return Err(Error::Moved {
                found: layout.root().to_owned(),
                made: format.location,
            });
        }
        Ok(Some(format))
    }

    pub fn create(layout: &Layout) -> Result<Self> {
        let format = Self {
            version: VERSION,
            location: layout.root().to_owned(),
        };
        let text = toml::to_string(&format).expect("the location was checked to be text");
        disk::write_atomically(&layout.format(), text.as_bytes())?;
        Ok(format)
    }

    pub fn location(&self) -> &Path {
        &self.location
    }
}

/// Why objects could not run from there. The store's path is written unquoted into scripts, flags
/// and search paths.
pub(crate) fn flaw_in_path(layout: &Layout) -> Option<String> {
    let objects = layout.objects();
    let text = objects.to_string_lossy();
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "/+-._@".contains(*c);
    if let Some(odd) = text.chars().find(|c| !is_plain(c)) {
        return Some(format!(
            "its path holds {odd:?}, which would break the scripts and flags that name it"
        ));
    }
    let extra = text.len() - layout.root().as_os_str().len();
    let (found, limit) = (text.len() - extra, LOGICAL_STORE.len() - extra);
    (found > limit).then(|| format!("its path is {found} bytes long, and the limit is {limit}"))
}

pub(crate) fn check_location(layout: &Layout) -> Result<()> {
    let reason = if let Some(flaw) = flaw_in_path(layout) {
        flaw
    } else if let Some(taken) = layout.top_level().find(|folder| folder.exists()) {
        format!(
            "{} is already there, and a store needs that name for itself",
            taken.display()
        )
    } else {
        return Ok(());
    };
    Err(Error::Location {
        path: layout.root().to_owned(),
        reason,
    })
}
