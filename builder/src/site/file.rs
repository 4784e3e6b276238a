//! `site.toml`: what it may say, and the mistakes that need no store to be seen.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use rstore_core::modules::version_named;

use rstore_core::modules::{Choices, Format};
use rstore_core::{Address, IoContext, StoreName, disk, is_variable_name};
use serde::{Deserialize, Deserializer, de};

use crate::error::{Error, Result};

pub(super) const FILE: &str = "site.toml";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SiteFile {
    /// Where it lies, and relative paths start.
    #[serde(skip)]
    pub(super) folder: PathBuf,
    pub(super) modules: ModulesTable,
    #[serde(rename = "profile")]
    pub(super) profiles: BTreeMap<StoreName, ProfileTable>,
    #[serde(rename = "release")]
    pub(super) releases: BTreeMap<StoreName, ReleaseTable>,
    pub(super) gc: Option<GcTable>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ModulesTable {
    pub dir: Option<PathBuf>,
    pub format: Format,
    pub retired: BTreeSet<ModuleName>,
    pub removed: BTreeSet<ModuleName>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ProfileTable {
    pub packages: Vec<String>,
    pub gfx: Option<Text>,
    pub set: BTreeMap<String, Text>,
    pub module: Option<ModuleName>,
    pub default: DefaultKey,
    /// In place of the one under `[modules]`.
    pub places: Vec<Place>,
    pub description: Option<String>,
    pub load: Vec<String>,
    pub setenv: BTreeMap<String, Text>,
    pub footer: Option<Footer>,
    pub library_path: bool,
    pub easybuild: bool,
    pub cray: bool,
    pub spack: Option<PathBuf>,
    pub tests: Vec<PathBuf>,
    #[serde(deserialize_with = "time")]
    pub time_limit: Option<Duration>,
    pub require_gpu: bool,
    /// Options for the job that runs its tests.
    pub test_job: Option<Vec<String>>,
    pub delete: bool,
    /// The footers' code, once their files are read.
    #[serde(skip)]
    pub footers: BTreeMap<Format, String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Place {
    pub dir: PathBuf,
    #[serde(default)]
    pub format: Format,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(untagged, expecting = "expected true, false or a version in quotes")]
pub(super) enum DefaultKey {
    Follows(bool),
    Held(StoreName),
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected a file, or { lua = FILE, tcl = FILE }")]
pub(super) enum Footer {
    One(PathBuf),
    Each(BTreeMap<Format, PathBuf>),
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ReleaseTable {
    pub profile: Option<StoreName>,
    pub partitions: BTreeMap<String, StoreName>,
    pub cache: Option<Address>,
    pub key: Option<PathBuf>,
    pub delete: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct GcTable {
    pub keep: Option<usize>,
    #[serde(deserialize_with = "time")]
    pub older_than: Option<Duration>,
    #[serde(deserialize_with = "size")]
    pub max_size: Option<ByteSize>,
    pub build_inputs: bool,
}

/// A value as `--set` would take it.
#[derive(Debug)]
pub(super) struct Text(pub String);

/// `NAME/VERSION`, or `NAME` alone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct ModuleName {
    pub name: StoreName,
    pub version: Option<StoreName>,
}

impl Default for DefaultKey {
    fn default() -> Self {
        Self::Follows(false)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        // No fractions: 6.10 would be read as 6.1.
        #[derive(Deserialize)]
        #[serde(
            untagged,
            expecting = "expected text in quotes, a whole number, true, false or a list of texts"
        )]
        enum Value {
            Text(String),
            Switch(bool),
            Number(i64),
            List(Vec<String>),
        }
        Ok(Self(match Value::deserialize(from)? {
            Value::Text(text) => text,
            Value::Switch(on) => on.to_string(),
            Value::Number(number) => number.to_string(),
            Value::List(items) => items.join(","),
        }))
    }
}

impl TryFrom<String> for ModuleName {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const RULE: &str = "write a module as NAME/VERSION, of letters, digits and `+-._`";
        let (name, version) = match text.split_once('/') {
            Some((name, version)) => (name, Some(version)),
            None => (text.as_str(), None),
        };
        let named =
            |text: &str| version_named(text.parse::<StoreName>().map_err(|_| RULE)?.as_str());
        Ok(Self {
            name: name.parse().map_err(|_| RULE)?,
            version: version.map(named).transpose()?,
        })
    }
}

impl ModuleName {
    pub fn of(name: &StoreName, version: &StoreName) -> Self {
        Self {
            name: name.clone(),
            version: Some(version.clone()),
        }
    }
}

impl fmt::Display for ModuleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{}/{version}", self.name),
            None => self.name.fmt(f),
        }
    }
}

fn parsed<'de, D: Deserializer<'de>, T: FromStr>(from: D, rule: &str) -> Result<T, D::Error> {
    let value = String::deserialize(from)?.parse();
    value.map_err(|_| de::Error::custom(rule))
}

fn time<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    let time: humantime::Duration = parsed(from, "write a time with its unit, such as 30d or 5m")?;
    Ok(Some(time.into()))
}

fn size<'de, D: Deserializer<'de>>(from: D) -> Result<Option<ByteSize>, D::Error> {
    parsed(from, "write a size with its unit, such as 200G").map(Some)
}

pub(super) fn mistake(problem: impl fmt::Display, hint: impl Into<String>) -> Error {
    Error::wrong_request(format!("{FILE}: {problem}"), hint)
}

impl ProfileTable {
    pub fn choices(&self) -> Choices {
        let variables = self.setenv.iter();
        Choices {
            description: self.description.clone(),
            load: self.load.clone(),
            variables: Vec::from_iter(variables.map(|(name, it)| (name.clone(), it.0.clone()))),
            footers: self.footers.clone(),
            library_path: self.library_path,
            easybuild: self.easybuild,
            cray: self.cray,
        }
    }

    pub fn claims_default(&self) -> bool {
        self.default != DefaultKey::Follows(false)
    }
}

impl ReleaseTable {
    pub fn profiles(&self) -> impl Iterator<Item = &StoreName> {
        self.profile.iter().chain(self.partitions.values())
    }
}

impl SiteFile {
    /// `place` is the file, or its folder.
    pub fn read(place: &Path) -> Result<Self> {
        let file = match place.is_file() {
            true => place.to_owned(),
            false => place.join(FILE),
        };
        let text = disk::if_present(disk::read_text(&file)).doing("read", &file)?;
        let text = text.ok_or_else(|| {
            Error::wrong_request(
                format!("there is no {}", file.display()),
                "write one as \"Running a site\" shows; `rstore init DIR --from-store` describes a store that is already set up",
            )
        })?;
        let folder = std::path::absolute(&file).doing("find", &file)?;
        let folder = folder.parent().unwrap_or(&folder);
        let mut site = Self::parse(&text, folder.canonicalize().doing("find", folder)?)?;
        for table in site.profiles.values_mut() {
            let files = match &table.footer {
                Some(Footer::One(file)) => {
                    table.places.iter().map(|it| (it.format, file)).collect()
                }
                Some(Footer::Each(files)) => files.iter().map(|(it, file)| (*it, file)).collect(),
                None => Vec::new(),
            };
            for (format, file) in files {
                let file = site.folder.join(file);
                (table.footers).insert(format, disk::read_text(&file).doing("read", &file)?);
            }
        }
        Ok(site)
    }

    pub(super) fn parse(text: &str, folder: PathBuf) -> Result<Self> {
        let mut site: Self = toml::from_str(text).map_err(|error| {
            // Not TOML's own report, which would quote a line that may hold a password.
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            let line = before.split(|byte| *byte == b'\n').count();
            Error::wrong_request(
                format!("{FILE}:{line}: {}", error.message()),
                "mend that line; the manual's page on site.toml lists the keys",
            )
        })?;
        let usual = site.modules.dir.clone().map(|dir| Place {
            dir,
            format: site.modules.format,
        });
        for table in site.profiles.values_mut() {
            if table.places.is_empty() {
                table.places.extend(usual.clone());
            }
            for place in &mut table.places {
                if place.dir.starts_with("~") {
                    return Err(mistake("`~` is not expanded", "write the whole path"));
                }
                place.dir = folder.join(&place.dir).components().collect();
            }
        }
        site.folder = folder;
        site.check_modules()?;
        site.check_profiles()?;
        site.check_releases()?;
        Ok(site)
    }

    /// Those that are to exist.
    pub(super) fn kept_profiles(&self) -> impl Iterator<Item = (&StoreName, &ProfileTable)> {
        self.profiles.iter().filter(|(_, table)| !table.delete)
    }

    fn check_modules(&self) -> Result<()> {
        let mut listed = self.modules.retired.iter().chain(&self.modules.removed);
        if let Some(module) = listed.find(|it| it.version.is_none()) {
            let problem = format!("{module} is retired or removed without a version");
            return Err(mistake(problem, "list each as NAME/VERSION"));
        }
        let (mut versions, mut defaults) = (BTreeMap::new(), BTreeMap::new());
        let placed = self.kept_profiles().flat_map(|(name, table)| {
            let dirs = BTreeSet::from_iter(table.places.iter().map(|it| &it.dir));
            dirs.into_iter().map(move |dir| (name, table, dir))
        });
        for (name, table, dir) in placed {
            let Some(module) = &table.module else {
                continue;
            };
            if module.version.is_some()
                && let Some(other) = versions.insert((module, dir), name)
            {
                let problem = format!("the profiles {other} and {name} are both {module}");
                return Err(mistake(problem, "give each a version of its own"));
            }
            if table.claims_default()
                && let Some(other) = defaults.insert((&module.name, dir), name)
            {
                let module = &module.name;
                let problem = format!("{other} and {name} are both the default of {module}");
                return Err(mistake(problem, "take `default` out of one"));
            }
        }
        Ok(())
    }

    fn check_profiles(&self) -> Result<()> {
        for (name, table) in self.kept_profiles() {
            let wrong =
                |what: &str, hint: &str| Err(mistake(format!("the profile {name} {what}"), hint));
            let formats = BTreeSet::from_iter(table.places.iter().map(|it| it.format));
            let is_about_a_module = table.claims_default()
                || table.footer.is_some()
                || table.choices() != Choices::default();
            if table.packages.is_empty() {
                return wrong("has no packages", "list some, or write `delete = true`");
            }
            if table.module.is_none() && is_about_a_module {
                return wrong(
                    "has a module's keys and no module",
                    "add module = \"NAME/VERSION\"",
                );
            }
            if table.module.is_some() && table.places.is_empty() {
                let hint = "under [modules], set `dir` to a folder that is on users' MODULEPATH";
                return wrong("has nowhere to write its module", hint);
            }
            if matches!(table.footer, Some(Footer::One(_))) && formats.len() > 1 {
                let hint = "write footer = { lua = FILE, tcl = FILE }";
                return wrong("has one footer for two languages", hint);
            }
            if let Some(bad) = table.setenv.keys().find(|it| !is_variable_name(it)) {
                let hint = "name a variable with letters, digits and `_`";
                return wrong(&format!("sets {bad:?}"), hint);
            }
        }
        Ok(())
    }

    fn check_releases(&self) -> Result<()> {
        for (name, table) in &self.releases {
            let is_kept = |profile: &&StoreName| self.kept_profiles().any(|it| it.0 == *profile);
            if let Some(profile) = table.profiles().find(|it| !table.delete && !is_kept(it)) {
                let problem = format!("the release {name} needs the profile {profile}");
                return Err(mistake(problem, format!("declare [profile.{profile}]")));
            }
            if table.profile.is_none() && !table.delete {
                let problem = format!("the release {name} has no `profile`");
                return Err(mistake(
                    problem,
                    "name the one for nodes in none of its `partitions`",
                ));
            }
        }
        Ok(())
    }
}
