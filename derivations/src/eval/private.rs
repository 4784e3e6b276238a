//! Keeping a user's private files from recipes, since everyone may read what reaches a store.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::{Error, Project};

fn is_closed(path: &Path) -> bool {
    let found = path.symlink_metadata();
    found.is_ok_and(|found| found.permissions().mode() & 0o004 == 0)
}

impl Project {
    /// What lies in the recipes' folder is theirs. From elsewhere they may take, of what `keep`
    /// keeps, only files that are open to others, or no more closed than `rstore.star` itself.
    pub(crate) fn refuse_private(
        &self,
        path: &Path,
        keep: impl Fn(&Path) -> bool,
    ) -> Result<(), Error> {
        let (Ok(top), Ok(path)) = (self.top().canonicalize(), path.canonicalize()) else {
            return Ok(());
        };
        let recipe = top.join("rstore.star").canonicalize().unwrap_or_default();
        if path.starts_with(&top) || path == recipe {
            return Ok(());
        }
        // Under such a umask all is closed, and only a name like `.ssh` shows what is meant to be.
        let has_closed_umask = is_closed(&recipe);
        let is_hidden = |path: &Path| {
            (path.file_name()).is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        let above = path.ancestors().take_while(|up| !top.starts_with(up));
        let above = above.filter(|up| is_hidden(up)).map(Path::to_owned);
        let inside = walkdir::WalkDir::new(&path).into_iter();
        let inside = inside.filter_entry(|it| keep(it.path()) && !it.path().starts_with(&top));
        let inside = inside
            .flatten()
            .filter(|it| is_hidden(it.path()) || (it.file_type().is_file() && !has_closed_umask));
        let mut suspects = above.chain(inside.map(|it| it.into_path()));
        suspects.find(|it| is_closed(it)).map_or(Ok(()), |closed| {
            Err(Error::advised(
                format!(
                    "{} is closed to other users, who could read it in the store",
                    closed.display()
                ),
                "if they may, open it with `chmod o+r`, or copy it into the folder of rstore.star",
            ))
        })
    }
}
