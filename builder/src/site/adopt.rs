//! Writing `site.toml` for a store that was set up by hand.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rstore_core::modules::{Choices, Format, Standing};
use rstore_core::{Generation, IoContext, ObjectId, Store, StoreName, disk};
use toml::Value;

use super::file::FILE;
use crate::error::{Error, Result};

pub struct Adopted {
    pub file: PathBuf,
    pub notes: Vec<String>,
}

struct Writer<'a> {
    store: &'a Store,
    /// Each copy of recipes, and the folder that it gets.
    folders: BTreeMap<ObjectId, String>,
    footers: BTreeMap<String, String>,
    notes: Vec<String>,
}

/// A table's keys, in the order in which people read them.
type Keys = Vec<(&'static str, Value)>;

fn text(value: impl ToString) -> Value {
    Value::String(value.to_string())
}

fn language(format: Format) -> &'static str {
    match format {
        Format::Lua => "lua",
        Format::Tcl => "tcl",
    }
}

fn place((dir, format): &(PathBuf, Format)) -> Keys {
    vec![
        ("dir", text(dir.display())),
        ("format", text(language(*format))),
    ]
}

fn inline<K: ToString>(entries: impl IntoIterator<Item = (K, Value)>) -> Value {
    Value::Table(
        entries
            .into_iter()
            .map(|(key, it)| (key.to_string(), it))
            .collect(),
    )
}

/// It leaves out what is empty or false, as a file would.
fn table(heading: &str, keys: Keys) -> String {
    let says_something = |value: &Value| match value {
        Value::Boolean(is_on) => *is_on,
        Value::Array(items) => !items.is_empty(),
        Value::Table(entries) => !entries.is_empty(),
        _ => true,
    };
    let lines = keys.into_iter().filter(|(_, value)| says_something(value));
    let lines: String = lines
        .map(|(key, value)| format!("{key} = {value}\n"))
        .collect();
    format!("[{heading}]\n{lines}")
}

/// Writes into `dir` a file, and copies of the recipes, with which `apply` has nothing to do.
pub fn adopt(store: &Store, dir: &Path) -> Result<Adopted> {
    let mut writer = Writer {
        store,
        folders: BTreeMap::new(),
        footers: BTreeMap::new(),
        notes: Vec::new(),
    };
    let text = writer.file()?;
    let file = dir.join(FILE);
    let copies = writer.folders.values().chain(writer.footers.keys());
    let mut paths = [file.clone()]
        .into_iter()
        .chain(copies.map(|it| dir.join(it)));
    if let Some(taken) = paths.find(|it| it.symlink_metadata().is_ok()) {
        let problem = format!("{} already exists", taken.display());
        return Err(Error::wrong_request(problem, "name another folder"));
    }
    disk::create_folders(&dir.join("recipes"), 0o755)?;
    for (recipes, folder) in &writer.folders {
        store.roots().hold_usable(recipes)?;
        disk::copy_tree(&store.path(recipes), &dir.join(folder), |mode| {
            mode & 0o555 | 0o200
        })?;
    }
    for (name, code) in &writer.footers {
        disk::write_atomically(&dir.join(name), code.as_bytes())?;
    }
    disk::write_atomically(&file, text.as_bytes())?;
    let notes = writer.notes;
    Ok(Adopted { file, notes })
}

impl Writer<'_> {
    fn file(&mut self) -> Result<String> {
        let mut profiles = Vec::new();
        for profile in self.store.profiles()? {
            let name = profile.name().clone();
            match profile
                .current_if_any()?
                .filter(|it| !it.members.is_empty())
            {
                Some(current) => {
                    profiles.push((name, current, Standing::of(self.store, &profile)?))
                }
                None => self
                    .notes
                    .push(format!("the profile {name} is empty, and is left out")),
            }
        }
        if profiles.is_empty() {
            let problem = format!("{} has no profile", self.store.layout().root().display());
            return Err(Error::wrong_request(
                problem,
                "check --store; `rstore init` alone starts a site",
            ));
        }
        let usual = profiles
            .iter()
            .find_map(|it| it.2.remembered.places.first());
        let (mut retired, mut tables) = (Vec::new(), Vec::new());
        for (name, current, standing) in &profiles {
            let module = standing.remembered.name.as_ref().unwrap_or(name);
            let hidden = standing
                .remembered
                .versions
                .iter()
                .filter(|it| it.1.retired);
            retired.extend(hidden.map(|(version, _)| text(format!("{module}/{version}"))));
            let mut keys = self.packages(name, current)?;
            keys.extend(self.module(name, current, standing, usual));
            let key = match name.as_str().contains(['.', '+']) {
                true => text(name).to_string(),
                false => name.to_string(),
            };
            tables.push(table(&format!("profile.{key}"), keys));
        }
        let modules = usual.map(|it| [place(it), vec![("retired", retired.into())]].concat());
        let modules = modules.map(|keys| table("modules", keys));
        Ok(Vec::from_iter(modules.into_iter().chain(tables)).join("\n"))
    }

    fn packages(&mut self, profile: &StoreName, current: &Generation) -> Result<Keys> {
        let (mut packages, mut copies) = (Vec::new(), BTreeSet::new());
        for member in &current.members {
            let Some(recipe) = &member.recipe else {
                let name = &member.name;
                self.notes.push(format!(
                    "{name} was installed by its path, so another store must pull it"
                ));
                packages.push(text(&member.object));
                continue;
            };
            let mut folder = format!("recipes/{profile}");
            if self.folders.values().any(|it| *it == folder) {
                folder = format!("{folder}+{}", member.name);
            }
            let folder = self.folders.entry(recipe.object.clone()).or_insert(folder);
            packages.push(text(format!("{folder}#{}", recipe.package)));
            copies.insert(&recipe.object);
        }
        let mut keys = vec![("packages", packages.into())];
        // Each copy has its own options as defaults. Where they are the whole profile's, show them.
        if let (Some(copy), 1) = (copies.first(), copies.len()) {
            let file = self.store.path(copy).join("rstore.frozen/options.toml");
            let written = std::fs::read_to_string(&file).doing("read", &file)?;
            let mut options: toml::Table = toml::from_str(&written).unwrap_or_default();
            keys.extend(
                options
                    .remove("gfx")
                    .filter(|it| *it != text(""))
                    .map(|it| ("gfx", it)),
            );
            let given = current.options.clone().unwrap_or_default();
            let set = options
                .into_iter()
                .filter(|(name, _)| given.contains_key(name));
            keys.push(("set", inline(set)));
        }
        Ok(keys)
    }

    fn module(
        &mut self,
        profile: &StoreName,
        current: &Generation,
        standing: &Standing,
        usual: Option<&(PathBuf, Format)>,
    ) -> Keys {
        let remembered = &standing.remembered;
        if remembered.versions.is_empty() {
            return Vec::new();
        }
        let name = remembered.name.as_ref().unwrap_or(profile);
        let version = remembered.version_of(current.number);
        let module = version.map_or(name.to_string(), |it| format!("{name}/{it}"));
        let default = match &standing.default {
            Some(default) if remembered.default.as_ref() == Some(default) => text(default),
            default => Value::Boolean(default.is_some() && default.as_ref() == version),
        };
        let mut keys = vec![("module", text(module)), ("default", default)];
        if !remembered.places.iter().eq(usual) {
            let places = remembered.places.iter().map(|it| inline(place(it)));
            keys.push(("places", Value::Array(places.collect())));
        }
        let choices = version.map_or(&remembered.choices, |it| &remembered.versions[it].choices);
        keys.extend(self.choices(profile, choices));
        keys
    }

    fn choices(&mut self, profile: &StoreName, choices: &Choices) -> Keys {
        let footers = choices.footers.iter().map(|(format, code)| {
            let file = format!("{profile}.footer.{}", language(*format));
            self.footers.insert(file.clone(), code.clone());
            (language(*format), text(file))
        });
        let variables = choices.variables.iter().map(|(name, it)| (name, text(it)));
        let mut keys = Vec::from_iter(
            choices
                .description
                .iter()
                .map(|it| ("description", text(it))),
        );
        keys.extend([
            ("load", choices.load.clone().into()),
            ("setenv", inline(variables)),
            ("footer", inline(footers)),
            ("library_path", choices.library_path.into()),
            ("easybuild", choices.easybuild.into()),
            ("cray", choices.cray.into()),
        ]);
        keys
    }
}
