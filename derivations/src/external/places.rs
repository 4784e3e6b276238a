//! From a declaration to the host's files and folders that it means.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use rstore_core::{IoContext, LOGICAL_STORE, disk};

use crate::Error;

/// The sandbox has its own of these, and of all that is in them.
const SANDBOXES_OWN: [&str; 10] = [
    "/bin/sh",
    "/build",
    "/ccache",
    "/dev",
    "/etc/group",
    "/etc/hosts",
    "/etc/passwd",
    "/etc/rstore",
    "/proc",
    LOGICAL_STORE,
];

/// One of these would bring the host's own libc and tools, and any update would change it.
const WHOLE_SYSTEM: [&str; 7] = [
    "/lib/x86_64-linux-gnu",
    "/lib64",
    "/tmp",
    "/usr/bin",
    "/usr/include",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
];

#[derive(Default)]
pub(super) struct Places {
    /// What was declared, and the links that lead out of it, each with its real path.
    pub own: BTreeMap<PathBuf, PathBuf>,
    /// From each path in a sandbox to the real file or folder.
    pub mounts: BTreeMap<PathBuf, PathBuf>,
    declared: Vec<PathBuf>,
}

/// As a sandbox resolves it, where no folder above a place is a link.
pub(super) fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}

/// Whether a sandbox can have the host's file or folder at this path.
fn is_fit(place: &Path) -> bool {
    let mut own = SANDBOXES_OWN.iter().map(Path::new);
    let is_taken = own.any(|own| place.starts_with(own) || own.starts_with(place));
    let is_loose = place.parent() == Some("/tmp".as_ref()) && !place.is_dir();
    !is_taken && !is_loose && place.to_str().is_some()
}

fn is_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("lib")
        && (name.ends_with(".so") || name.contains(".so.") || name.ends_with(".a"))
}

pub(super) fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let names = disk::names_in(folder).unwrap_or_default();
    names.iter().map(|name| folder.join(name)).collect()
}

fn matches_of(path: &Path, pattern: &str) -> Result<Vec<PathBuf>, Error> {
    let top = PathBuf::from(glob::Pattern::escape(&path.to_string_lossy()));
    let found = glob::glob(&top.join(pattern).to_string_lossy()).map_err(|error| {
        let hint = "a pattern may hold *, ? and [...]";
        Error::advised(format!("{pattern:?} is not a pattern: {}", error.msg), hint)
    })?;
    let found: Vec<PathBuf> = found.flatten().filter(|it| it.exists()).collect();
    if found.is_empty() {
        return Err(Error::advised(
            format!("this host has no {}", plain(&path.join(pattern)).display()),
            "install it with its headers, or mend the external's `path` and `files`",
        ));
    }
    Ok(found)
}

impl Places {
    pub fn find(path: &Path, files: &[String]) -> Result<Self, Error> {
        let mut places = Self::default();
        let whole = [".".to_owned()];
        for pattern in if files.is_empty() { &whole } else { files } {
            for place in matches_of(path, pattern)? {
                places.declare(plain(&place))?;
            }
        }
        let folders = places.mounts.clone().into_iter();
        for (place, real) in folders.filter(|(_, real)| real.is_dir()) {
            places.follow_links_in(&place, &real);
        }
        Ok(places)
    }

    fn declare(&mut self, place: PathBuf) -> Result<(), Error> {
        let real = place.canonicalize().doing("read", &place)?;
        for path in [&place, &real] {
            if WHOLE_SYSTEM
                .iter()
                .any(|system| Path::new(system).starts_with(path))
            {
                return Err(Error::advised(
                    format!("{} holds much more than one package", path.display()),
                    r#"name what builds need, as in files = ["include/slurm", "lib64/libslurm.so"]"#,
                ));
            }
            if !is_fit(path) {
                return Err(Error::advised(
                    format!("a sandbox cannot have the host's {}", path.display()),
                    "leave it out of `files`, or move it",
                ));
            }
        }
        self.declared.push(place.clone());
        self.add(&place, &place, &real);
        Ok(())
    }

    /// The host has it at `known_as`, and a sandbox looks for it at `place`.
    fn add(&mut self, known_as: &Path, place: &Path, real: &Path) {
        self.own.insert(known_as.to_owned(), real.to_owned());
        // Its own files may name it by either path.
        let mut names = vec![place.to_owned(), real.to_owned()];
        if is_library(place) {
            // A program is linked to libx.so, and then loads libx.so.1.
            for beside in [place, real]
                .into_iter()
                .flat_map(Path::parent)
                .flat_map(paths_in)
            {
                let is_same = is_library(&beside)
                    && beside.is_symlink()
                    && beside.canonicalize().is_ok_and(|it| it == real);
                names.extend(is_same.then_some(beside));
            }
        }
        (self.mounts).extend(names.into_iter().map(|name| (name, real.to_owned())));
    }

    /// Distributions link a package's own folder to libraries that lie with all the others.
    fn follow_links_in(&mut self, place: &Path, real: &Path) {
        for entry in walkdir::WalkDir::new(real).into_iter().flatten() {
            let link = entry.path();
            if entry.path_is_symlink()
                && let (Ok(target), Ok(file)) = (link.read_link(), link.canonicalize())
                && let Ok(inside) = link.strip_prefix(real)
            {
                let sought = plain(&place.join(inside).with_file_name("").join(target));
                if file.is_file()
                    && !sought.starts_with(place)
                    && [link, &sought, &file].into_iter().all(is_fit)
                {
                    self.add(&place.join(inside), &sought, &file);
                }
            }
        }
    }

    /// The declared files, and those directly in declared folders or in these folders of theirs.
    pub fn files_in(&self, folders: &[&str]) -> Vec<PathBuf> {
        let mut files = self.declared.clone();
        for place in &self.declared {
            files.extend(
                folders
                    .iter()
                    .chain(&[""])
                    .flat_map(|it| paths_in(&place.join(it))),
            );
        }
        files.retain(|file| file.is_file());
        files
    }

    pub fn libraries(&self) -> Vec<PathBuf> {
        let mut files = self.files_in(&["lib", "lib64", "lib/x86_64-linux-gnu"]);
        files.retain(|file| is_library(file));
        files
    }

    /// Those that a linker, the loader and pkg-config must search.
    pub fn library_folders(&self) -> Vec<PathBuf> {
        let mut files = self.libraries();
        // Beside the real file lies the name by which a program loads it.
        let links = files.iter().filter(|file| file.is_symlink());
        let real: Vec<PathBuf> = links.flat_map(|link| link.canonicalize()).collect();
        let described = self.declared.iter().flat_map(|place| place.ancestors());
        files.extend(
            described
                .filter(|it| it.ends_with("pkgconfig"))
                .map(Path::to_owned),
        );
        let (folders, mut seen) = (
            files.iter().chain(&real).flat_map(|it| it.parent()),
            BTreeSet::new(),
        );
        let folders = folders.filter(|it| seen.insert(it.canonicalize().ok()));
        folders.map(plain).collect()
    }
}
