//! The files of which a generation has its own copy, in place of a link.
//!
//! A compiler looks for its libraries around its real path, which for a link is in the member.

use std::fs;
use std::path::Path;

use crate::tree::manifest::Node;
use crate::{Error, IoContext, Manifest, MemoryTree, ObjectId, Result, Store, TreePath};

/// Each file in it lists paths of the member, one to a line. A folder stands for all its files.
const LISTS: &str = "share/rstore/copies";

/// Puts into `tree` the files that `member` lists. The store shares them as hard links.
pub(super) fn add(store: &Store, member: &ObjectId, tree: &mut MemoryTree) -> Result<()> {
    let folder = store.path(member);
    if !folder.join(LISTS).is_dir() {
        return Ok(());
    }
    let manifest = store.manifest(member)?;
    let form = store.form_of(member);
    let refuse = |path: &TreePath, rule| Error::Invalid {
        what: "path for share/rstore/copies",
        text: format!("{member}/{path}"),
        rule,
    };
    for listed in listed(&manifest, &folder)? {
        if !manifest.entries.contains_key(&listed) {
            return Err(refuse(&listed, "list only what the package holds"));
        }
        let entries = manifest.entries.range(listed.clone()..);
        let inside = entries.take_while(|(path, _)| path.as_path().starts_with(listed.as_path()));
        for (path, node) in inside {
            let Node::File(file) = node else { continue };
            if file.sites.as_ref().is_some_and(|s| !s.own.is_empty()) {
                let rule = "such a file finds its prefix from its own place, and cannot name $out";
                return Err(refuse(path, rule));
            }
            tree.add_stored(
                path.clone(),
                file.clone(),
                path.under(&folder),
                form.clone(),
            );
        }
    }
    Ok(())
}

fn listed(manifest: &Manifest, folder: &Path) -> Result<Vec<TreePath>> {
    // A link is the list of a package that the member has merged, whose files are not its own.
    let lists = manifest.files().map(|(path, _)| path);
    let mut paths = Vec::new();
    for list in lists.filter(|path| path.as_path().starts_with(LISTS)) {
        let list = list.under(folder);
        let text = fs::read_to_string(&list).doing("read", &list)?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        for line in lines.filter(|line| !line.is_empty()) {
            paths.push(TreePath::new(line.trim_end_matches('/'))?);
        }
    }
    Ok(paths)
}
