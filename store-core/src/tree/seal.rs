//! Lists a tree on disk as a manifest. No link is ever followed.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rayon::prelude::*;
use walkdir::{FileType, WalkDir};

use crate::id::name::{LOGICAL_STORE, PLACEHOLDER};
use crate::tree::manifest::{MAX_ENTRIES, Node};

use crate::tree::scan::{self, Mentions, Scanner};
use crate::{Error, IoContext, Manifest, ObjectId, Result, StoreName, TreePath};

use crate::secrets;
use crate::tree::checksummed;

impl Manifest {
    /// Lists a file or folder exactly as it is: it has no references and is not relocated.
    pub fn of_tree(root: &Path, name: StoreName) -> Result<Self> {
        list(root, |_| true, name, None, false)
    }

    /// As `of_tree`, less what `keep` refuses, and less a project's secret key files.
    pub fn of_source(root: &Path, name: StoreName, keep: impl Fn(&Path) -> bool) -> Result<Self> {
        list(root, keep, name, None, true)
    }

    /// Lists a build's output, which may mention itself and any of `visible`.
    pub fn of_output(root: &Path, name: StoreName, visible: &BTreeSet<ObjectId>) -> Result<Self> {
        list(root, |_| true, name, Some(&Scanner::new(visible)), false)
    }
}

fn list(
    root: &Path,
    keep: impl Fn(&Path) -> bool,
    name: StoreName,
    scanner: Option<&Scanner<'_>>,
    leave_out_keys: bool,
) -> Result<Manifest> {
    // Filled in place, since a million entries must fit in little memory.
    let (mut entries, mut kinds) = (Vec::new(), Vec::new());
    for found in walk(root, keep) {
        let (path, kind) = found?;
        if entries.len() == MAX_ENTRIES {
            return Err(Error::Unstorable {
                path: root.to_owned(),
                reason: "it holds over 5 million files, folders and links",
            });
        }
        entries.push((path, Node::Directory));
        kinds.push(kind);
    }
    let (references, keys) = (Mutex::new(BTreeSet::new()), Mutex::new(BTreeSet::new()));
    let unread = entries.par_iter_mut().zip(kinds);
    unread.try_for_each(|((path, node), kind)| {
        match read_node(root, path, kind, &name, scanner)? {
            Some((read, mentioned)) => {
                *node = read;
                let mut references = references.lock().expect("no holder panics");
                references.extend(mentioned);
            }
            None if leave_out_keys
                && !path.is_root()
                && secrets::key::is_key_file(&path.under(root)) =>
            {
                keys.lock().expect("no holder panics").insert(path.clone());
            }
            None => return Err(secrets::key::unstorable(path.under(root))),
        }
        Ok(())
    })?;
    let keys = keys.into_inner().expect("no holder panics");
    entries.retain(|(path, _)| !keys.contains(path));
    entries.par_sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    let references = references.into_inner().expect("no holder panics");
    Ok(Manifest {
        name,
        references: references.into_iter().cloned().collect(),
        entries: entries.into_iter().collect(),
    })
}

pub(crate) fn walk(
    root: &Path,
    keep: impl Fn(&Path) -> bool,
) -> impl Iterator<Item = Result<(TreePath, FileType)>> {
    let entries = WalkDir::new(root).follow_root_links(false).into_iter();
    let kept = entries.filter_entry(move |entry| entry.depth() == 0 || keep(entry.path()));
    kept.map(move |entry| {
        let entry = entry.or_else(|error| {
            let path = error.path().unwrap_or(root).to_owned();
            let cause = error.into_io_error();
            Err(cause.unwrap_or_else(|| nix::Error::ELOOP.into())).doing("read", path)
        })?;
        let inside = entry.path().strip_prefix(root).unwrap_or(entry.path());
        Ok((TreePath::new(inside)?, entry.file_type()))
    })
}

/// None for a file that holds a secret key.
fn read_node<'a>(
    root: &Path,
    path: &TreePath,
    kind: FileType,
    name: &StoreName,
    scanner: Option<&Scanner<'a>>,
) -> Result<Option<(Node, BTreeSet<&'a ObjectId>)>> {
    let real = path.under(root);
    let refuse = |reason: &'static str| Error::Unstorable {
        path: real.clone(),
        reason,
    };
    let holds_placeholder = |bytes: &[u8]| {
        scanner.is_some() && memchr::memmem::find(bytes, PLACEHOLDER.as_bytes()).is_some()
    };
    if holds_placeholder(path.as_path().as_os_str().as_bytes()) {
        return Err(refuse("its name holds the hash part of $out"));
    }
    if kind.is_dir() {
        Ok(Some((Node::Directory, BTreeSet::new())))
    } else if kind.is_file() {
        let ((file, mentioned), holds_key) = scan::examine(&real, scanner).doing("read", &real)?;
        if let Some(sites) = &file.sites
            && checksummed::covers(&real, file.size, sites).doing("read", &real)?
        {
            return Err(refuse(
                "it is an archive that names a store path, and writing the real path there would break its checksum",
            ));
        }
        Ok((!holds_key).then_some((Node::File(file), mentioned)))
    } else if kind.is_symlink() && !path.is_root() {
        let mut target = fs::read_link(&real).doing("read", &real)?;
        let mut found = Mentions::default();
        if let Some(scanner) = scanner {
            target = made_relative(path, target, name);
            found = scanner.search(target.as_os_str().as_bytes(), 0);
        }
        let target = target.into_os_string().into_vec();
        if holds_placeholder(&target) || !found.sites.store.is_empty() {
            return Err(refuse("its target would break when the store is elsewhere"));
        }
        Ok(Some((Node::Symlink(target), found.objects)))
    } else {
        Err(refuse(
            "it is not a regular file, a folder or a link in one",
        ))
    }
}

/// A link into the store must not say where the store is.
fn made_relative(link: &TreePath, target: PathBuf, name: &StoreName) -> PathBuf {
    if let Ok(inside) = target.strip_prefix(name.placeholder_path()) {
        let folder = link.as_path().parent().unwrap_or(Path::new(""));
        let pairs = folder.components().zip(inside.components());
        let shared = pairs.take_while(|(a, b)| a == b).count();
        let mut relative: PathBuf = folder.components().skip(shared).map(|_| "..").collect();
        relative.extend(inside.components().skip(shared));
        if relative.as_os_str().is_empty() {
            relative.push(".");
        }
        relative
    } else if let Ok(in_store) = target.strip_prefix(LOGICAL_STORE) {
        link.link_to_store(in_store)
    } else {
        target
    }
}
