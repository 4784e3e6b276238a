//! After a change to module files: telling the user, and Lmod's system cache.

use std::path::{Path, PathBuf};
use std::process::Command;

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use rstore_core::modules::{self, Changed};
use rstore_core::{LockedProfile, Store};
use serde::Deserialize;

use crate::error::Result;
use crate::output::say;
use crate::settings::context::variable;

/// Makes a profile's modules give its current generation.
pub fn follow(store: &Store, profile: &LockedProfile<'_>) -> Result {
    let changed = modules::follow(store, profile)?;
    announce(&changed);
    if let Some(default) = changed.default
        && profile.current()?.members.is_empty()
    {
        say(format!(
            "note: an empty generation is not published, so the default stays {default}"
        ));
    }
    Ok(())
}

pub fn announce(changed: &Changed) {
    for folder in &changed.missing {
        say(format!(
            "note: {} is not there, so its modules were not updated",
            folder.display()
        ));
    }
    if changed.touched.is_empty() {
        return;
    }
    for (cache, stamp) in lmod_caches() {
        let listed = std::fs::read_to_string(cache.join("spiderT.lua")).unwrap_or_default();
        let mut dirs = changed.touched.iter().filter_map(|folder| folder.parent());
        if dirs.any(|dir| lists(&listed, dir))
            && let Err(error) = touch(&stamp)
        {
            say(format!(
                "note: Lmod's cache in {} hides this change until it is made again, and {} cannot be touched: {error}",
                cache.display(),
                stamp.display()
            ));
        }
    }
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
    let said =
        variable("LMOD_CMD").and_then(|lmod| Command::new(lmod).arg("--config-json").output().ok());
    let settings = said.and_then(|said| serde_json::from_slice::<Settings>(&said.stderr).ok());
    settings.map(|settings| settings.cache).unwrap_or_default()
}
