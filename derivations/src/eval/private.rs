//! Keeping a user's private files from recipes, since everyone may read what reaches a store.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::{Error, Project, Upstream};

fn is_closed(path: &Path) -> bool {
    let found = path.symlink_metadata();
    found.is_ok_and(|found| found.permissions().mode() & 0o004 == 0)
}

fn local_path(url: &str) -> Option<PathBuf> {
    if url.starts_with('/') {
        return Some(url.into());
    }
    let url = url::Url::parse(url)
        .ok()
        .filter(|it| it.scheme() == "file")?;
    // Git takes no notice of a host.
    Some(url.to_file_path().unwrap_or_else(|()| url.path().into()))
}

impl Project {
    /// Ask before finding a hash: with none to match, a recipe could name any file of the user's.
    pub fn refuse_private_upstream(&self, upstream: &Upstream) -> Result<(), Error> {
        let mut local = upstream
            .urls
            .iter()
            .filter_map(|url| local_path(url.expose()));
        local.try_for_each(|path| self.refuse_private(&path, |_| true))
    }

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
