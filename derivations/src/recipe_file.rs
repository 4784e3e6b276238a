//! Where recipe files are: in a folder, or in the binary.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use anyhow::bail;
use include_dir::{Dir, include_dir};

use crate::freeze::{self, FROZEN};

pub(crate) static BUILT_IN: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/recipes");

const BUILT_IN_PREFIX: &str = "@rocm//";
const MAX_SIZE: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    BuiltIn,
    Folder(PathBuf),
}

/// A file that recipes name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RecipeFile {
    pub origin: Origin,
    pub path: PathBuf,
}

impl RecipeFile {
    pub fn top(origin: &Origin) -> Self {
        Self {
            origin: origin.clone(),
            path: PathBuf::from("rstore.star"),
        }
    }

    /// The file that this one means by `label`: from its own folder, from the top of its
    /// recipes after `//`, or from the top of the built-in recipes after `@rocm//`.
    pub fn resolve(&self, label: &str) -> Self {
        let (origin, path) = if let Some(path) = label.strip_prefix(BUILT_IN_PREFIX) {
            (freeze::built_ins_of(&self.origin), PathBuf::from(path))
        } else if let Some(path) = label.strip_prefix("//") {
            (self.origin.clone(), PathBuf::from(path))
        } else {
            (self.origin.clone(), self.path.with_file_name(label))
        };
        let mut plain = PathBuf::new();
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
                other => plain.push(other),
            }
        }
        Self {
            origin,
            path: plain,
        }
    }

    pub fn is_outside(&self) -> bool {
        self.path.is_absolute() || self.path.starts_with("..")
    }

    /// As `resolve`, for code, which may not come from outside the recipes.
    pub fn resolve_load(&self, label: &str) -> anyhow::Result<Self> {
        let file = self.resolve(label);
        if label.starts_with('@') && !label.starts_with(BUILT_IN_PREFIX) {
            bail!("cannot load {label:?}: the built-in recipes are under {BUILT_IN_PREFIX}");
        }
        if file.is_outside() {
            bail!("cannot load {label:?}: it is outside the folder of rstore.star");
        }
        Ok(file)
    }

    pub fn on_disk(&self) -> Option<PathBuf> {
        match &self.origin {
            Origin::BuiltIn => None,
            Origin::Folder(folder) if self.is_outside() && folder.join(FROZEN).exists() => {
                let copy = folder.join(freeze::place_of(self));
                Some(if copy.exists() {
                    copy
                } else {
                    folder.join(&self.path)
                })
            }
            Origin::Folder(folder) => Some(folder.join(&self.path)),
        }
    }

    pub fn read(&self) -> io::Result<Cow<'static, str>> {
        match self.on_disk() {
            Some(path) => {
                let text = io::read_to_string(std::fs::File::open(path)?.take(MAX_SIZE + 1))?;
                let too_large = || io::Error::other(format!("it is over {} MiB", MAX_SIZE >> 20));
                (text.len() as u64 <= MAX_SIZE)
                    .then_some(Cow::Owned(text))
                    .ok_or_else(too_large)
            }
            None => BUILT_IN
                .get_file(&self.path)
                .and_then(|file| file.contents_utf8())
                .map(Cow::Borrowed)
                .ok_or_else(|| io::ErrorKind::NotFound.into()),
        }
    }
}

impl fmt::Display for RecipeFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.on_disk() {
            Some(path) => path
                .strip_prefix(Path::new("."))
                .unwrap_or(&path)
                .display()
                .fmt(f),
            None => write!(f, "{BUILT_IN_PREFIX}{}", self.path.display()),
        }
    }
}
