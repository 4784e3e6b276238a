//! Which links such as `result` still live, wherever they have been moved.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::roots::named_files;
use super::{Root, RootKind};
use crate::Collector;
use crate::{ObjectId, Result, roots};

/// How many entries are read in search of one link that has no anchor.
const SEARCHED: usize = 20_000;

impl Collector<'_> {
    pub(super) fn link_roots(&self) -> Result<Vec<Root>> {
        let mut anchors = Vec::new();
        for (file, id) in named_files(&self.store.layout.anchors())? {
            // One that cannot be read keeps its object.
            let found = file.symlink_metadata().ok();
            if found.as_ref().is_none_or(fs::Metadata::is_symlink) {
                let name = format!("a link to {} that was moved", id.name);
                let mut root = Root::in_file(RootKind::Link, name, [id].into(), file);
                root.ended = found.is_some_and(|found| found.nlink() == 1);
                anchors.push(root);
            }
        }
        let anchored: HashSet<ObjectId> =
            anchors.iter().flat_map(|it| it.objects.clone()).collect();
        let mut found = Vec::new();
        for (file, id) in named_files(&self.store.layout.link_roots())? {
            if !file.is_file() || file.is_symlink() {
                found.push(self.link_root(file, &id, anchored.contains(&id)));
            }
        }
        // A link that is where it was made is one root, and not two.
        let in_place: HashSet<&PathBuf> = found.iter().flat_map(|root| &root.anchor).collect();
        anchors.retain(|root| root.file.as_ref().is_none_or(|it| !in_place.contains(it)));
        found.extend(anchors);
        Ok(found)
    }

    fn link_root(&self, file: PathBuf, id: &ObjectId, has_anchors: bool) -> Root {
        let (made_at, target) = (
            fs::read_link(&file).unwrap_or_default(),
            self.store.layout.object(id),
        );
        let is_from_here = (file.to_string_lossy()).ends_with(&format!("@{}", roots::host()));
        let device = |path: &Path| path.metadata().ok().map(|found| found.dev());
        let is_by_store = |path: &Path| device(path) == device(self.store.layout.root());
        let has_left = match fs::read_link(&made_at) {
            Ok(found) => found != target,
            // Another host's link may be on a disk that this one lacks.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                made_at.is_absolute() && (is_from_here || made_at.parent().is_some_and(is_by_store))
            }
            Err(error) => matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::NotADirectory
            ),
        };
        let place = match has_left {
            false => Some(made_at.clone()),
            true => (made_at.ancestors().skip(1))
                .find(|folder| folder.is_dir())
                .filter(|folder| !(has_anchors && is_by_store(folder)))
                .and_then(|folder| search(folder, &target, self.store.layout.root())),
        };
        let link = place.as_ref().and_then(|it| it.symlink_metadata().ok());
        let shown = place.as_ref().unwrap_or(&made_at).display().to_string();
        Root {
            ended: place.is_none(),
            anchor: link.map(|link| self.store.layout.anchor(id, link.ino())),
            ..Root::in_file(RootKind::Link, shown, [id.clone()].into(), file)
        }
    }
}

/// A link to `target` on the file system of `start`, and outside `store`. Near folders come first,
/// whether they lie above or below.
fn search(start: &Path, target: &Path, store: &Path) -> Option<PathBuf> {
    let start = start.canonicalize().ok()?;
    let device = start.metadata().ok()?.dev();
    let mut seen = HashSet::from([store.canonicalize().ok()?]);
    let (mut waiting, mut left) = (VecDeque::from([start]), SEARCHED);
    while let Some(folder) = waiting.pop_front() {
        if !seen.insert(folder.clone()) || !folder.metadata().is_ok_and(|it| it.dev() == device) {
            continue;
        }
        waiting.extend(folder.parent().map(Path::to_owned));
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            left = left.checked_sub(1)?;
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => waiting.push_back(entry.path()),
                Ok(kind)
                    if kind.is_symlink()
                        && fs::read_link(entry.path()).is_ok_and(|it| it == target) =>
                {
                    return Some(entry.path());
                }
                _ => {}
            }
        }
    }
    None
}
