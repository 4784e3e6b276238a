//! Writing out what a profile remembers of its modules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::syntax::{Module, NOTICE};
use super::{Modules, Version, easybuild, joined};
use crate::{Environment, Error, Generation, Result, Setting, Store, StoreName, disk};

/// Module systems skip names that start with a dot.
const EASYBUILD_METADATA: &str = ".easybuild.cfg";

fn in_the_way(path: &Path, why: &str, hint: &str) -> Error {
    Error::InTheWay {
        problem: format!("{} is in the way, and {why}", path.display()),
        hint: hint.to_owned(),
    }
}

/// What rstore last wrote at a path. A file of the site's own there is an error.
pub(super) fn written_text(path: &Path) -> Result<Option<String>> {
    match disk::if_present(std::fs::read_to_string(path)) {
        Ok(text) if text.as_ref().is_none_or(|text| text.contains(NOTICE)) => Ok(text),
        _ => Err(in_the_way(
            path,
            "rstore did not write it",
            "move it, or choose another folder or version",
        )),
    }
}

fn from_another_store(path: &Path) -> Error {
    let hint = "choose another folder, or another name for the module; if that store is gone, delete its module files";
    in_the_way(path, "another store published it", hint)
}

/// Whether a module puts this folder, or one inside it, on a search path.
fn leads_to(text: &str, folder: &Path) -> bool {
    text.contains(&format!("\"{}/", folder.display()))
}

/// A module's versions share one default, so they must all be one store's.
pub(super) fn require_unshared(store: &Store, folder: &Path) -> Result<()> {
    for name in disk::names_in(folder)?
        .iter()
        .filter(|name| !name.starts_with('.'))
    {
        if let Ok(Some(text)) = written_text(&folder.join(name))
            && !leads_to(&text, &store.layout.objects())
        {
            return Err(from_another_store(&folder.join(name)));
        }
    }
    Ok(())
}

impl Modules<'_> {
    /// As `written_text`, of a version's file. Another store may have the same path as this one.
    fn own_text(&self, path: &Path, version: &Version) -> Result<Option<String>> {
        let Some(text) = written_text(path)? else {
            return Ok(None);
        };
        for number in &version.held {
            if leads_to(
                &text,
                &self.store.path(&self.profile.generation(*number)?.object),
            ) {
                return Ok(Some(text));
            }
        }
        Err(from_another_store(path))
    }

    /// Each file that must be written. An unchanged one is not, since its time would spoil
    /// Lmod's cache.
    pub(super) fn files(&self) -> Result<Vec<(PathBuf, String)>> {
        let mut files = Vec::new();
        let mut write = |path: PathBuf, was: Option<String>, text: String| {
            files.extend((was.as_ref() != Some(&text)).then_some((path, text)));
        };
        let name = self.name().as_str();
        let in_full = |version: &StoreName| format!("{name}/{version}");
        for (folder, format) in self.folders().filter(|(folder, _)| folder.is_dir()) {
            for (label, version) in &self.remembered.versions {
                let generation = self.profile.generation(version.generation)?;
                let prefix = self.store.path(&generation.object);
                let module = module(
                    [name, self.profile.name().as_str(), label.as_str()],
                    version,
                    &generation,
                    &prefix,
                )?;
                let mut text = format.module(&module);
                text.extend(version.choices.footers.get(&format).cloned());
                let file = folder.join(format.file_name(label.as_str()));
                write(file.clone(), self.own_text(&file, version)?, text);
            }
            let metadata = self.easybuild_metadata(folder.parent())?;
            if !metadata.is_empty() {
                let file = folder.join(EASYBUILD_METADATA);
                write(
                    file.clone(),
                    written_text(&file)?,
                    format!("# {NOTICE}\n{metadata}"),
                );
            }
            let retired = self
                .all_versions(folder.parent())
                .into_iter()
                .filter(|(_, retired)| *retired);
            let hidden = retired.map(|(label, _)| in_full(label)).collect();
            let choices = format.choices(
                self.default_in(folder.parent())?.as_ref().map(in_full),
                hidden,
            );
            let file = folder.join(format.file_name(".modulerc"));
            write(file.clone(), written_text(&file)?, choices);
        }
        Ok(files)
    }

    fn easybuild_metadata(&self, dir: Option<&Path>) -> Result<String> {
        let others = self
            .neighbours_in(dir)
            .map(|it| (&it.profile, &it.remembered));
        let mut sections = BTreeMap::new();
        for (profile, remembered) in others.chain([(self.profile.name(), &self.remembered)]) {
            for (label, version) in remembered
                .versions
                .iter()
                .filter(|it| it.1.choices.easybuild)
            {
                let generation = self
                    .store
                    .profile(profile.clone())
                    .generation(version.generation)?;
                let software = easybuild::software(
                    self.name().as_str(),
                    label.as_str(),
                    &generation,
                    &self.store.path(&generation.object),
                );
                sections.insert(label, software.metadata());
            }
        }
        Ok(sections.into_values().collect())
    }

    pub(super) fn remove_files(&mut self, name: &StoreName, version: &Version) -> Result<()> {
        for (folder, format) in Vec::from_iter(self.folders()) {
            let file = folder.join(format.file_name(name.as_str()));
            if matches!(self.own_text(&file, version), Ok(Some(_))) {
                disk::remove_tree(&file)?;
                self.touched.insert(folder);
            }
        }
        Ok(())
    }
}

fn module<'a>(
    [name, profile, label]: [&'a str; 3],
    version: &'a Version,
    generation: &Generation,
    prefix: &Path,
) -> Result<Module<'a>> {
    let (choices, members) = (&version.choices, &generation.members);
    let environment = Environment::of(prefix)?;
    let mut settings = environment.settings(choices.library_path);
    if choices.cray {
        let more = environment.for_cray().into_iter();
        settings.extend(Vec::from_iter(more.filter(|it| !settings.contains(it))));
    }
    if choices.easybuild {
        settings.extend(easybuild::software(name, label, generation, prefix).variables());
    }
    let sites = choices.variables.iter().cloned();
    settings.extend(sites.map(|(name, value)| Setting::Set(name, value)));

    let holds = joined(members.iter().map(|member| &member.name));
    let summary = choices
        .description
        .clone()
        .unwrap_or(format!("{holds}, built by rstore"));
    let gfx: BTreeSet<&String> = members.iter().flat_map(|member| &member.gfx).collect();
    let mut help = format!(
        "{summary}\n\nGeneration {} of {profile}: {holds}",
        generation.number
    );
    help.extend((!gfx.is_empty()).then(|| format!("\nGPU targets: {}", joined(gfx))));
    let caveats: BTreeSet<&String> = members
        .iter()
        .flat_map(|member| member.meta.get("caveat"))
        .collect();
    help.extend(caveats.iter().map(|caveat| format!("\n{caveat}")));
    let warning = format!(
        "{name}/{label} is retired and may be removed. Rebuild with the default {name} module."
    );
    Ok(Module {
        name,
        summary,
        help,
        families: environment.families,
        conflicts: if choices.cray {
            environment.cray_conflicts
        } else {
            Vec::new()
        },
        load_first: &choices.load,
        settings,
        warning: version.retired.then_some(warning),
    })
}
