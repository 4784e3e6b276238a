//! What an external's programs and libraries load on this host, so that they run in a sandbox too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use rstore_core::IoContext;

use super::places::{Places, plain};
use crate::Error;

const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

/// The sandbox's own programs then run on the host's loader, which takes no other glibc's parts.
const GLIBC: [&str; 8] = [
    "libanl.so.1",
    "libdl.so.2",
    "libm.so.6",
    "libmvec.so.1",
    "libpthread.so.0",
    "libresolv.so.2",
    "librt.so.1",
    "libutil.so.1",
];

/// Each library's name, and where it is found. The file is not run.
fn loaded_by(file: &Path) -> Result<Vec<(String, PathBuf)>, Error> {
    // Without the user's modules, or the key would depend on them.
    let mut loader = Command::new(LOADER);
    loader
        .env_clear()
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .arg(file);
    let said = loader.output().doing("run", LOADER)?.stdout;
    let said = String::from_utf8_lossy(&said);
    let lines = said
        .lines()
        .filter_map(|line| line.trim().split_once(" => "));
    let found = |(name, rest): (&str, &str)| match rest.rsplit_once(" (") {
        Some((path, _)) => Ok((name.to_owned(), PathBuf::from(path))),
        None => Err(Error::advised(
            format!(
                "{} needs {name}, which this host's loader does not find",
                file.display()
            ),
            "leave that file out of the external's `files`, or leave out `runnable`",
        )),
    };
    lines.map(found).collect()
}

/// From paths in a sandbox to real files.
pub(super) fn of(places: &Places) -> Result<BTreeMap<PathBuf, PathBuf>, Error> {
    let mut files = places.files_in(&["bin"]);
    files.extend(places.libraries());
    files.retain(|file| {
        file.extension()
            .is_none_or(|it| !["a", "h"].iter().any(|no| it == *no))
    });
    let mut loaded = BTreeMap::new();
    for file in files {
        loaded.extend(loaded_by(&file)?);
    }
    let Some(usual) = loaded.get("libc.so.6").and_then(|libc| libc.parent()) else {
        return Ok(BTreeMap::new());
    };
    let glibc = GLIBC.iter().map(|name| usual.join(name));
    let glibc = glibc.chain([LOADER.into()]).filter(|file| file.exists());
    let mut needs: Vec<(PathBuf, PathBuf)> = glibc.map(|file| (file.clone(), file)).collect();
    for (name, file) in &loaded {
        // A sandbox has no ld.so.cache, by which the host may have found it.
        needs.extend([usual.join(name), plain(file)].map(|place| (place, file.clone())));
    }
    let real =
        |(place, file): (PathBuf, PathBuf)| Ok((place, file.canonicalize().doing("read", &file)?));
    needs.into_iter().map(real).collect()
}
