//! Which stores and generations this process's environment names.

use std::path::PathBuf;

use rstore_core::{Generation, Layout, Profile, Result, Store};

/// Those that may be generations, the last loaded first. A script may have reset `PATH`.
fn loaded_prefixes() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).filter_map(|bin| Some(bin.parent()?.to_owned()));
    let rocm = std::env::var_os("ROCM_PATH").map(PathBuf::from);
    rocm.into_iter().chain(on_path).collect()
}

pub fn loaded_stores() -> impl Iterator<Item = PathBuf> {
    let prefixes = loaded_prefixes().into_iter();
    let roots = prefixes.filter_map(|it| Some(it.ancestors().nth(2)?.to_owned()));
    roots.filter(|root| Layout::new(root).is_made())
}

pub(crate) fn loaded_generation(
    store: &Store,
    profile: &Profile<'_>,
) -> Result<Option<Generation>> {
    let generations = profile.generations()?;
    let mut loaded = loaded_prefixes()
        .into_iter()
        .filter_map(|it| store.object_at(&it));
    Ok(loaded.find_map(|id| generations.iter().rfind(|it| it.object == id).cloned()))
}
