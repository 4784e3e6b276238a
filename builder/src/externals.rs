//! Giving a sandbox what the host provides, at the host's own paths.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rstore_core::{ObjectId, disk};
use rstore_derivations::External;

use crate::error::Result;
use crate::execute::runner::Runner;
use crate::job::Job;
use crate::sandbox::{Mount, Request};

impl Runner<'_> {
    /// Those whose lists are among a sandbox's mounts.
    fn externals_in(&self, job: &Job<'_>, request: &Request) -> Vec<&External> {
        let is_seen = |id: &ObjectId| {
            request
                .mounts
                .iter()
                .any(|it| it.inside == id.logical_path())
        };
        let inputs = job.inputs.iter();
        let externals =
            inputs.filter_map(|(drv, id)| self.graph[*drv].as_external().filter(|_| is_seen(id)));
        externals.collect()
    }

    pub(crate) fn mount_externals(&self, job: &Job<'_>, request: &mut Request) -> Result<()> {
        let externals = self.externals_in(job, request).into_iter();
        let mounts: BTreeMap<&PathBuf, &PathBuf> = externals.flat_map(|it| &it.mounts).collect();
        let mut done = BTreeSet::new();
        for (place, real) in mounts {
            if place.ancestors().any(|above| done.contains(above)) {
                continue;
            }
            done.insert(place.as_path());
            clear_way(request, place)?;
            request.mounts.push(Mount {
                outside: real.clone(),
                inside: place.to_string_lossy().into_owned(),
                writable: false,
            });
        }
        Ok(())
    }

    /// After each script, whose work would otherwise be kept under the key of other files.
    pub(crate) fn require_same_externals(&self, job: &Job<'_>, request: &Request) -> Result<()> {
        let mut externals = self.externals_in(job, request).into_iter();
        Ok(externals.try_for_each(External::require_unchanged)?)
    }
}

/// A link above the place, such as /usr/lib64, becomes a folder of links. One at or below it goes.
fn clear_way(request: &mut Request, place: &Path) -> Result<()> {
    let downwards: Vec<&Path> = place.ancestors().skip(1).collect();
    for above in downwards.into_iter().rev() {
        let Some(target) = request.links.remove(&*above.to_string_lossy()) else {
            continue;
        };
        let on_host = request.mounts.iter().find_map(|mount| {
            let inside = Path::new(&target).strip_prefix(&mount.inside).ok()?;
            Some(mount.outside.join(inside)).filter(|it| it.is_dir())
        });
        for name in on_host
            .map(|it| disk::names_in(&it))
            .transpose()?
            .unwrap_or_default()
        {
            let link = above.join(&name).to_string_lossy().into_owned();
            request
                .links
                .entry(link)
                .or_insert(format!("{target}/{name}"));
        }
    }
    request
        .links
        .retain(|link, _| !Path::new(link).starts_with(place));
    Ok(())
}

#[test]
fn a_link_above_an_externals_file_becomes_a_folder() {
    let object = tempfile::tempdir().unwrap();
    for name in ["lib/own", "lib/same", "lib/deep/own"] {
        std::fs::create_dir_all(object.path().join(name)).unwrap();
    }
    let mut request = Request::default();
    request.share(object.path().to_owned(), "/object");
    request
        .links
        .insert("/usr/lib64".into(), "/object/lib".into());
    for place in ["/usr/lib64/deep/theirs", "/usr/lib64/same"] {
        clear_way(&mut request, Path::new(place)).unwrap();
    }
    let links =
        ["deep/own", "own"].map(|it| (format!("/usr/lib64/{it}"), format!("/object/lib/{it}")));
    assert_eq!(request.links, links.into());
}
