//! Which profile a command is for, and which generations this process has loaded.

use std::path::PathBuf;

use rstore_core::{Generation, Profile, Store, StoreName};

use crate::error::Result;

#[derive(clap::Args)]
pub struct ProfileFlag {
    /// The profile
    #[arg(
        short = 'p',
        long = "profile",
        value_name = "NAME",
        default_value = "default",
        global = true
    )]
    pub profile: StoreName,
}

/// Those that may be generations, the last loaded first. A script may have reset `PATH`.
pub fn loaded_prefixes() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).filter_map(|bin| Some(bin.parent()?.to_owned()));
    let rocm = std::env::var_os("ROCM_PATH").map(PathBuf::from);
    rocm.into_iter().chain(on_path).collect()
}

pub fn loaded_generation(store: &Store, profile: &Profile<'_>) -> Result<Option<Generation>> {
    let generations = profile.generations()?;
    let mut loaded = loaded_prefixes()
        .into_iter()
        .filter_map(|it| store.object_at(&it));
    Ok(loaded.find_map(|id| generations.iter().rfind(|it| it.object == id).cloned()))
}
