//! Making Lmod's system cache notice a change to module files.

use std::path::{Path, PathBuf};
use std::process::Command;

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use rstore_core::modules::Changed;
use serde::Deserialize;

use crate::trace::Traced;

/// Tells Lmod of a change, and returns notes on what it did not reach.
pub fn announce(changed: &Changed) -> Vec<String> {
    let mut notes = Vec::new();
    for folder in &changed.missing {
        notes.push(format!(
            "{} is not there, so its modules were not updated",
            folder.display()
        ));
    }
    if changed.touched.is_empty() {
        return notes;
    }
    for (cache, stamp) in lmod_caches() {
        let listed = std::fs::read_to_string(cache.join("spiderT.lua")).unwrap_or_default();
        let mut dirs = changed.touched.iter().filter_map(|folder| folder.parent());
        if dirs.any(|dir| lists(&listed, dir))
            && let Err(error) = touch(&stamp)
        {
            notes.push(format!("Lmod's cache in {} hides this change until it is made again, and {} cannot be touched: {error}",
                cache.display(),
                stamp.display()));
        }
    }
    notes
}

/// By the file system's clock, which also dated the cache.
fn touch(file: &Path) -> std::io::Result<()> {
    std::fs::File::options()
        .append(true)
        .create(true)
        .open(file)?;
    let (now, follow) = (TimeSpec::UTIME_NOW, UtimensatFlags::FollowSymlink);
    Ok(utimensat(AT_FDCWD, file, &now, &now, follow)?)
}

/// By whichever path `MODULEPATH` reaches it.
fn lists(cache: &str, dir: &Path) -> bool {
    let keys = cache
        .lines()
        .filter_map(|line| line.trim().strip_prefix("[\"/")?.split('"').next());
    let real = dir.canonicalize().ok();
    keys.map(|key| Path::new("/").join(key))
        .any(|key| key.canonicalize().ok() == real)
}

/// Each system cache, and the file whose time tells Lmod that it is out of date.
fn lmod_caches() -> Vec<(PathBuf, PathBuf)> {
    #[derive(Deserialize)]
    struct Settings {
        cache: Vec<(PathBuf, PathBuf)>,
    }
    let said = std::env::var_os("LMOD_CMD").and_then(|lmod| {
        Command::new(lmod)
            .arg("--config-json")
            .traced()
            .output()
            .ok()
    });
    let settings = said.and_then(|said| serde_json::from_slice::<Settings>(&said.stderr).ok());
    settings.map(|settings| settings.cache).unwrap_or_default()
}
