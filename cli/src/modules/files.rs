//! Writing out what a profile remembers of its modules.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rstore_core::{Generation, StoreName, disk};

use super::syntax::{Module, NOTICE};
use super::{Modules, Version, cray, externals};
use crate::environment::{self, Setting};
use crate::error::{CommandError, Result};
use crate::output::{joined, say};

/// Module systems skip names that start with a dot.
const EASYBUILD_METADATA: &str = ".easybuild.cfg";

/// What rstore last wrote at a path. A file of the site's own there is an error.
fn own_text(path: &Path) -> Result<Option<String>> {
    match disk::if_present(std::fs::read_to_string(path)) {
        Ok(text) if text.as_ref().is_none_or(|text| text.contains(NOTICE)) => Ok(text),
        _ => Err(CommandError::failed(format!(
            "{} is in the way, and rstore did not write it",
            path.display()
        ))
        .hint("move it, or choose another --dir or --version")),
    }
}

impl Modules<'_> {
    /// Each file that must be written. An unchanged one is not, since its time would spoil
    /// Lmod's cache.
    pub(super) fn files(&self) -> Result<Vec<(PathBuf, String)>> {
        let mut files = Vec::new();
        let mut write = |path: &Path, text: &str| -> Result {
            if own_text(path)?.as_deref() != Some(text) {
                files.push((path.to_owned(), text.to_owned()));
            }
            Ok(())
        };
        let (name, versions) = (self.profile.name().as_str(), &self.remembered.versions);
        let in_full = |version: &StoreName| format!("{name}/{version}");
        for (dir, format) in &self.remembered.places {
            let folder = dir.join(name);
            if !folder.is_dir() {
                say(format!(
                    "note: {} is not there, so its modules were not updated",
                    folder.display()
                ));
                continue;
            }
            let mut metadata = String::new();
            for (label, version) in versions {
                let generation = self.profile.generation(version.generation)?;
                let prefix = self.store.path(&generation.object).display().to_string();
                let mut text =
                    format.module(&module(name, label.as_str(), version, &generation, &prefix));
                text.extend(version.choices.footers.get(format).cloned());
                write(&folder.join(format.file_name(label.as_str())), &text)?;
                if version.choices.easybuild {
                    metadata +=
                        &externals::easybuild_metadata(name, label.as_str(), &generation, &prefix);
                }
            }
            if !metadata.is_empty() {
                write(
                    &folder.join(EASYBUILD_METADATA),
                    &format!("# {NOTICE}\n{metadata}"),
                )?;
            }
            let retired = versions.iter().filter(|(_, version)| version.retired);
            let hidden = retired.map(|(label, _)| in_full(label)).collect();
            let choices = format.choices(self.default()?.as_ref().map(in_full), hidden);
            write(&folder.join(format.file_name(".modulerc")), &choices)?;
        }
        Ok(files)
    }

    pub(super) fn remove_files(&self, version: &StoreName) -> Result {
        for (dir, format) in &self.remembered.places {
            let folder = dir.join(self.profile.name().as_str());
            let file = folder.join(format.file_name(version.as_str()));
            if matches!(own_text(&file), Ok(Some(_))) {
                disk::remove_tree(&file)?;
            }
        }
        Ok(())
    }
}

fn module<'a>(
    name: &'a str,
    label: &str,
    version: &'a Version,
    generation: &Generation,
    prefix: &str,
) -> Module<'a> {
    let (choices, members) = (&version.choices, &generation.members);
    let mut settings = environment::settings(Path::new(prefix), choices.library_path);
    if choices.cray
        && let Some(rocm) = cray::rocm_version(Path::new(prefix))
    {
        settings.extend(cray::variables(prefix, &rocm));
    }
    if choices.easybuild {
        settings.extend(externals::easybuild_variables(
            name, label, generation, prefix,
        ));
    }
    settings.extend(
        choices
            .variables
            .iter()
            .cloned()
            .map(|(name, value)| Setting::Set(name, value)),
    );

    let holds = joined(members.iter().map(|member| &member.name), ", ");
    let summary = choices
        .description
        .clone()
        .unwrap_or(format!("{holds}, built by rstore"));
    let gfx: BTreeSet<&String> = members.iter().flat_map(|member| &member.gfx).collect();
    let mut help = format!(
        "{summary}\n\nGeneration {} of {name}: {holds}",
        generation.number
    );
    help.extend((!gfx.is_empty()).then(|| format!("\nGPU targets: {}", joined(gfx, ", "))));
    let caveats: BTreeSet<&String> = members
        .iter()
        .flat_map(|member| member.meta.get("caveat"))
        .collect();
    help.extend(caveats.iter().map(|caveat| format!("\n{caveat}")));
    let warning = format!(
        "{name}/{label} is retired and may be removed. Rebuild with the default {name} module."
    );
    Module {
        name,
        summary,
        help,
        load_first: &choices.load,
        settings,
        warning: version.retired.then_some(warning),
    }
}
