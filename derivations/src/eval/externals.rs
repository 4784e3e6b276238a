//! `external`, by which a recipe declares what the host provides.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use rstore_core::Advice;
use starlark::environment::GlobalsBuilder;
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::list::UnpackList;
use starlark::values::none::NoneOr;

use super::binding::MARKER;
use super::builtins::parse;
use super::evaluation::Evaluation;
use super::handle::Handle;
use super::handle::OnHost;
use crate::external::Declaration;
use crate::{Derivation, External, Kind, Source};

#[starlark_module]
pub(crate) fn external_function(globals: &mut GlobalsBuilder) {
    /// Something that the host provides, such as Slurm or a vendor's MPI, known by its content.
    ///
    /// In a string it is `path`, and the sandbox has its files there. It may be in `deps`.
    ///
    /// path: the folder above its include/ and lib/.
    /// files: the part of `path` that is meant, such as ["include/slurm", "lib64/libslurm.so"].
    /// version: shown by `info` and in the SBOM.
    /// runnable: whether the sandbox also gets what it loads, the host's glibc included, so
    ///     that a build or a check can run it.
    fn external(
        #[starlark(require = named)] name: &str,
        #[starlark(require = named)] path: &str,
        #[starlark(require = named)] files: Option<UnpackList<String>>,
        #[starlark(require = named, default = NoneOr::None)] version: NoneOr<String>,
        #[starlark(require = named, default = false)] runnable: bool,
        eval: &mut Evaluator,
    ) -> anyhow::Result<Handle> {
        let evaluation = Evaluation::of(eval)?.0;
        // It goes unquoted into scripts, search paths and run paths.
        let is_plain = |c: char| c.is_alphanumeric() || "/+-._@=~".contains(c);
        ensure!(
            path.starts_with('/') && path.chars().all(is_plain) && !path.contains("/.."),
            "`path` must be absolute, without `..`, and of letters, digits and /+-._@=~"
        );
        ensure!(
            files.as_ref().is_none_or(|files| !files.items.is_empty()),
            "`files` is empty; leave it out to mean all of `path`"
        );
        let path: PathBuf = Path::new(path).components().collect();
        let declared = Declaration {
            name: parse(name)?,
            path: &path,
            files: &files.unwrap_or_default().items,
            version: version.into_option(),
            runnable,
        };
        // A vendor's files may be open to a group alone. The user's own are guarded as sources are.
        let owner = |path: &Path| path.metadata().map(|found| found.uid()).ok();
        let user = owner(Path::new("/proc/self"));
        let admit = |real: &Path| {
            (evaluation.project).refuse_private(real, |it| it.is_dir() || owner(it) == user)
        };
        let mut folders = Vec::new();
        let derivation = match External::read(declared, &admit) {
            Ok(external) => {
                folders.clone_from(&external.library_folders);
                Derivation::new(parse(name)?, Kind::Source(Source::of_external(external)))
            }
            // Other packages of these recipes may not need it.
            Err(error) => Derivation::refused(
                parse(name)?,
                error.to_string(),
                &error.hint().unwrap_or_default(),
            ),
        };
        let handle = evaluation.add(derivation)?;
        let marked = |path: &PathBuf| format!("{MARKER}{}@{}", handle.hash, path.display());
        let on_host = OnHost {
            path: marked(&path),
            library_folders: folders.iter().map(marked).collect(),
        };
        Ok(Handle {
            on_host: Some(on_host.into()),
            ..handle
        })
    }
}
