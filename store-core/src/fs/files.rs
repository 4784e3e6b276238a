//! File operations that survive a crash, and that a swapped link cannot misdirect.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;

use crate::{IoContext, Result};

/// Marks what is not yet, or no longer, published.
pub(crate) const TEMPORARY: &str = ".tmp-";

pub fn random_name() -> String {
    format!("{:016x}", fastrand::u64(..))
}

fn temporary_beside(path: &Path) -> PathBuf {
    path.with_file_name(format!("{TEMPORARY}{}", random_name()))
}

pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
    OpenOptions::new()
        .read(true)
        .custom_flags(flags.bits())
        .open(path)
}

/// Makes a new file with exactly this mode, whatever the umask.
pub fn create_file(path: &Path, mode: u32) -> io::Result<File> {
    let file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    Ok(file)
}

/// Makes a folder and any missing above it with exactly this mode, whatever the umask.
pub fn create_folders(path: &Path, mode: u32) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let made = match (fs::create_dir(path), path.parent()) {
        // Another thread may have made the parent since.
        (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound => {
            create_folders(parent, mode)?;
            fs::create_dir(path)
        }
        (made, _) => made,
    };
    match made {
        // Or a power cut could take it, with all that was flushed inside it.
        Ok(()) => set_mode(path, mode).and_then(|()| flush_parent(path)),
        Err(_) if path.is_dir() => Ok(()),
        Err(error) => Err(error).doing("create", path),
    }
}

pub fn set_mode(path: &Path, mode: u32) -> Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode)).doing("set the mode of", path)
}

pub(crate) fn flush(path: &Path) -> Result<()> {
    File::open(path)
        .and_then(|file| file.sync_all())
        .doing("flush", path)
}

pub(crate) fn flush_parent(path: &Path) -> Result<()> {
    let folder = path.with_file_name(".");
    match File::open(&folder) {
        // A folder can be open to writing and closed to reading.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        opened => opened.and_then(|it| it.sync_all()).doing("flush", folder),
    }
}

/// Replaces a file whole: flush the data, rename, flush the folder.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, |temporary| {
        let mut file = create_file(temporary, 0o644)?;
        file.write_all(bytes)?;
        file.sync_all()
    })
}

/// Points a link at `target` by one rename, so that a reader always finds a link.
pub fn link_atomically(path: &Path, target: &Path) -> Result<()> {
    replace(path, |temporary| symlink(target, temporary))
}

/// Puts what `make` leaves at a temporary path in the place of `path`.
pub fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    let temporary = temporary_beside(path);
    let result = make(&temporary).and_then(|()| fs::rename(&temporary, path));
    if result.is_err() {
        let _ = fs::remove_file(&temporary);
    }
    result.doing("write", path)?;
    flush_parent(path)
}

/// A file as an editor may have saved it, less any byte-order mark and carriage returns.
pub fn read_text(file: &Path) -> io::Result<String> {
    let text = fs::read_to_string(file)?;
    let lines = text.trim_start_matches('\u{feff}').lines();
    Ok(lines.flat_map(|line| [line, "\n"]).collect())
}

/// Turns "no such file" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The sorted names in a folder, which may be missing.
pub fn names_in(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in if_present(fs::read_dir(folder))
        .doing("list", folder)?
        .into_iter()
        .flatten()
    {
        names.push(
            entry
                .doing("list", folder)?
                .file_name()
                .to_string_lossy()
                .into_owned(),
        );
    }
    names.sort();
    Ok(names)
}

/// Copies a tree with its links, modes and files' times. It overwrites no file.
pub fn copy_tree(original: &Path, copy: &Path, mode_of: fn(u32) -> u32) -> Result<()> {
    let mut folders = Vec::new();
    for entry in walkdir::WalkDir::new(original) {
        let entry = entry.doing("read", original)?;
        let from = entry.path();
        let to = copy.join(from.strip_prefix(original).unwrap_or(from));
        let found = from.symlink_metadata().doing("read", from)?;
        let mode = mode_of(found.permissions().mode() & 0o777);
        if found.is_dir() && !to.is_dir() {
            fs::create_dir_all(&to).doing("create", &to)?;
            folders.push((to, mode));
        } else if found.is_symlink() {
            symlink(fs::read_link(from).doing("read", from)?, &to).doing("create", &to)?;
        } else if found.is_file() {
            let mut input = open_regular(from).doing("read", from)?;
            let mut output = create_file(&to, mode).doing("create", &to)?;
            let copied = io::copy(&mut input, &mut output);
            let dated = copied.and_then(|_| output.set_modified(found.modified()?));
            dated.doing("write", &to)?;
        }
    }
    // Last, since a folder may be read-only.
    let mut upwards = folders.into_iter().rev();
    upwards.try_for_each(|(folder, mode)| set_mode(&folder, mode))
}
