//! Merging a profile's members into one prefix of links.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use crate::tree::manifest::Node;
use crate::tree::scan;
use crate::{Error, Member, MemoryTree, ObjectId, Result, Store, StoreName, TreePath};

pub(super) fn merge(store: &Store, members: &[Member]) -> Result<MemoryTree> {
    refuse_two_builds(store, members)?;
    // One name for all, so that equal profiles are one object on every node.
    let mut tree = MemoryTree::new("profile".parse()?);
    let mut offered: HashMap<TreePath, &ObjectId> = HashMap::new();
    for Member { object, .. } in members {
        let manifest = store.manifest(object)?;
        let folder = object.to_string();
        tree.manifest.references.insert(object.clone());
        for (path, node) in manifest.entries {
            // A link keeps its text. It lies as deep here, so it leads to the same file,
            // and a link to a folder of the member now leads to the merged one.
            let node = match node {
                Node::File(_) if path.is_root() => {
                    return Err(Error::Invalid {
                        what: "member of a profile",
                        text: folder,
                        rule: "a member is a folder, and this is one file",
                    });
                }
                Node::File(_) => {
                    let target = path.link_to_store(&path.under(Path::new(&folder)));
                    Node::Symlink(target.into_os_string().into_vec())
                }
                other => other,
            };
            let Some(standing) = tree.manifest.entries.get(&path) else {
                offered.insert(path.clone(), object);
                tree.manifest.entries.insert(path, node);
                continue;
            };
            if *standing != node && !same_file(store, &path, [offered[&path], object]) {
                return Err(Error::Clash {
                    first: offered[&path].clone().into(),
                    second: object.clone().into(),
                    path,
                });
            }
        }
    }
    for member in members {
        super::copies::add(store, &member.object, &mut tree)?;
    }
    Ok(tree)
}

/// Whether both objects lead, at this path, to files with the same bytes.
fn same_file(store: &Store, path: &TreePath, objects: [&ObjectId; 2]) -> bool {
    let [one, other] = objects.map(|id| fs::canonicalize(path.under(&store.path(id))).ok());
    let read = |file: &Path| Some(scan::read_file(file, None).ok()?.0.digest);
    one.zip(other).is_some_and(|(one, other)| {
        one.is_file() && (one == other || read(&one).is_some_and(|file| Some(file) == read(&other)))
    })
}

fn refuse_two_builds(store: &Store, members: &[Member]) -> Result<()> {
    let mut seen: HashMap<StoreName, (ObjectId, StoreName)> = HashMap::new();
    for member in members {
        for id in store.closure([&member.object])? {
            // Sources and downloads have no inputs, and may share a name by chance.
            let realisations = store.records().realisations(&id)?;
            if realisations.values().all(|made| made.inputs.is_empty()) {
                continue;
            }
            let this = (id.clone(), member.name.clone());
            let first = seen.entry(id.name.clone()).or_insert(this.clone());
            if first.0 != id {
                return Err(Error::TwoBuilds(Box::new([first.clone(), this])));
            }
        }
    }
    Ok(())
}
