//! Installs locked packages into one prefix. None of their install scripts is run.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use filetime::FileTime;
use rattler::install::{AppleCodeSignBehavior, ExternalSymlinkPolicy, PythonInfo, link_file};
use rattler_conda_types::Subdir;
use rattler_conda_types::package::{CondaArchiveType, IndexJson, PackageFile, PathType, PathsJson};
use rattler_conda_types::prefix::Prefix;
use rattler_package_streaming::fs::{extract_conda, extract_tar_bz2};
use rayon::prelude::*;
use rstore_core::{IoContext, Manifest, ObjectId, Provenance, TreePath, disk};
use rstore_derivations::CondaPackage;

use crate::Activity;
use crate::error::{AnyError, Error, Result};
use crate::event::Task;
use crate::execute::runner::Runner;
use crate::job::Job;

fn blame(package: &CondaPackage) -> impl FnOnce(AnyError) -> Error {
    let package = package.file_name().to_owned();
    move |error| Error::Package {
        package,
        reason: error.to_string(),
    }
}

impl Runner<'_> {
    pub(crate) fn install_conda(
        &self,
        job: &Job<'_>,
        packages: &[CondaPackage],
    ) -> Result<ObjectId> {
        let name = &job.derivation.name;
        Task::run(self.listener, Activity::Unpack, name.as_str(), |task| {
            let work = self.temporary_work_dir()?;
            let unpack = |(number, package): (usize, &CondaPackage)| {
                let folder = work.build().join(number.to_string());
                let index = extract(package, &self.fetcher.fetch_package(package)?, &folder)
                    .map_err(blame(package))?;
                Ok((folder, index))
            };
            // Not the shared pool: a thread that waits for a download's lock must not be
            // handed the work that its holder is waiting for.
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(self.settings.usable_jobs().get().clamp(2, 8))
                .build();
            let pool = pool
                .map_err(std::io::Error::other)
                .doing("start threads for", work.build())?;
            let unpacked: Vec<(PathBuf, IndexJson)> = pool.install(|| {
                packages
                    .par_iter()
                    .enumerate()
                    .map(unpack)
                    .collect::<Result<_>>()
            })?;

            let python = unpacked
                .iter()
                .map(|(_, index)| index)
                .find(|index| index.name.as_normalized() == "python");
            let python = python.and_then(|index| {
                PythonInfo::from_version(&index.version, None, Subdir::Linux64).ok()
            });
            let prefix = Prefix::create(work.out()).doing("create", work.out())?;
            // rattler marks a new prefix with files of its own.
            for mark in disk::names_in(&work.out())? {
                disk::remove_tree(&work.out().join(mark))?;
            }
            // In the lock's order, so that the same package always wins a contested path.
            for (package, (folder, index)) in packages.iter().zip(&unpacked) {
                let python = python.as_ref().filter(|_| index.noarch.is_python());
                link(folder, &prefix, &name.placeholder_path(), python).map_err(blame(package))?;
            }

            task.step("sealing");
            let manifest = Manifest::of_output(&work.out(), name.clone(), &BTreeSet::new())?;
            self.publish(job, &manifest, &work.out(), Provenance::default())
        })
    }
}

fn extract(package: &CondaPackage, archive: &Path, folder: &Path) -> Result<IndexJson, AnyError> {
    match CondaArchiveType::try_from(package.file_name()).ok_or("it is not a conda package")? {
        CondaArchiveType::Conda => extract_conda(archive, folder)?,
        CondaArchiveType::TarBz2 => extract_tar_bz2(archive, folder)?,
    };
    Ok(IndexJson::from_package_directory(folder)?)
}

fn link(
    folder: &Path,
    prefix: &Prefix,
    out: &str,
    python: Option<&PythonInfo>,
) -> Result<(), AnyError> {
    let root = prefix.path().canonicalize()?;
    // Folders that are known to exist inside the prefix.
    let mut ready: BTreeSet<PathBuf> = BTreeSet::new();
    for entry in PathsJson::from_package_directory_with_deprecated_fallback(folder)?.paths {
        let path = TreePath::new(&entry.relative_path)?;
        // Byte code holds its source's time, which the store does not keep.
        if path.as_path().iter().any(|name| name == "__pycache__") {
            continue;
        }
        let path: PathBuf = match python {
            Some(python) => python
                .get_python_noarch_target_path(path.as_path())
                .into_owned(),
            None => path.as_path().to_owned(),
        };
        let place = prefix.path().join(&path);
        let parent = place.parent().unwrap_or(&place);
        if !ready.contains(parent) {
            let standing = parent.ancestors().find(|folder| folder.exists());
            if !standing
                .unwrap_or(parent)
                .canonicalize()?
                .starts_with(&root)
            {
                let path = path.display();
                return Err(format!("{path} lies through a link that leaves the prefix").into());
            }
            fs::create_dir_all(parent)?;
            ready.insert(parent.to_owned());
        }
        if entry.path_type == PathType::Directory {
            fs::create_dir_all(&place)?;
            continue;
        }
        if disk::if_present(fs::remove_file(&place))?.is_some() {
            // It may have been a link on the way to one of them.
            ready.clear();
        }
        // Hard links are safe: the unpacked package is this build's own, and sealing copies.
        let (symlinks, hard_links, reflinks) = (true, true, false);
        link_file(
            &entry,
            path,
            folder,
            prefix,
            out,
            symlinks,
            hard_links,
            reflinks,
            Subdir::Linux64,
            AppleCodeSignBehavior::DoNothing,
            FileTime::zero(),
            ExternalSymlinkPolicy::Allow,
        )?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_file_is_written_through_a_link_that_leaves_the_prefix() {
        // Both turn a link outward, the second after a file has safely gone through it.
        for entries in [&["away", "away/f"][..], &["l/g", "away", "l/f"]] {
            let top = tempfile::tempdir().unwrap();
            let (package, outside) = (top.path().join("package"), top.path().join("outside"));
            for folder in [&package.join("info"), &package.join("d"), &outside] {
                fs::create_dir_all(folder).unwrap();
            }
            let prefix = Prefix::create(top.path().join("prefix")).unwrap();
            let symlink = |to: &str, at: PathBuf| std::os::unix::fs::symlink(to, at).unwrap();
            symlink(".", prefix.path().join("away"));
            symlink("away", prefix.path().join("l"));
            symlink("d", package.join("l"));
            symlink("../outside", package.join("away"));
            for file in ["d/f", "d/g"] {
                fs::write(package.join(file), "").unwrap();
            }
            let paths: Vec<_> = entries
                .iter()
                .map(|path| {
                    let is_link = package.join(path).is_symlink();
                    let kind = if is_link { "softlink" } else { "hardlink" };
                    serde_json::json!({"_path": path, "path_type": kind})
                })
                .collect();
            let paths = serde_json::json!({"paths": paths, "paths_version": 1});
            fs::write(package.join("info/paths.json"), paths.to_string()).unwrap();

            let said = link(&package, &prefix, "/out", None).unwrap_err();
            assert!(
                said.to_string().contains("/f lies through a link"),
                "{said}"
            );
            assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
        }
    }
}
