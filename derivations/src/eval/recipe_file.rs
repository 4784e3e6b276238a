//! The files that recipes name, and where those lie.

use std::io;
use std::path::{Component, Path, PathBuf};

use rstore_core::ContentHash;

use crate::collection::FROZEN;
use crate::project::{read_text, shown};
use crate::{Error, Origin, Project, ROCM, did_you_mean};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RecipeFile {
    /// None for the folder of `rstore.star`.
    pub collection: Option<String>,
    pub path: PathBuf,
}

impl RecipeFile {
    pub fn top(origin: &Origin) -> Self {
        Self {
            collection: (*origin == Origin::BuiltIn).then(|| ROCM.to_owned()),
            path: PathBuf::from("rstore.star"),
        }
    }

    /// The file that this one means by `label`: from its own folder, from the top of its
    /// recipes after `//`, or from the top of a collection after `@NAME//`.
    pub fn resolve(&self, label: &str) -> Result<Self, Error> {
        let named = label.strip_prefix('@').and_then(|it| it.split_once("//"));
        let (collection, path) = match (named, label.strip_prefix("//")) {
            (Some((name, path)), _) => (Some(name.to_owned()), PathBuf::from(path)),
            (_, Some(path)) => (self.collection.clone(), PathBuf::from(path)),
            _ => (self.collection.clone(), self.path.with_file_name(label)),
        };
        let mut plain = PathBuf::new();
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
                other => plain.push(other),
            }
        }
        let file = Self {
            collection,
            path: plain,
        };
        match &file.collection {
            Some(name) if file.is_outside() => {
                Err(Error::Recipe(format!("{label:?} is outside @{name}//")))
            }
            _ => Ok(file),
        }
    }

    /// As `resolve`, for code, which may not come from outside the recipes.
    pub fn resolve_load(&self, label: &str) -> Result<Self, Error> {
        let file = self.resolve(label)?;
        let problem = |why: &str| format!("cannot load {label:?}: {why}");
        if label.starts_with('@') && !label.contains("//") {
            let hint = format!("write @NAME//FILE, as in @{ROCM}//stack.star");
            return Err(Error::advised(problem("it names no collection"), hint));
        }
        if file.is_outside() {
            return Err(Error::advised(
                problem("it is outside the folder of rstore.star"),
                "copy it there, or pin its repository with `rstore lock --add`",
            ));
        }
        Ok(file)
    }

    pub fn is_outside(&self) -> bool {
        self.path.is_absolute() || self.path.starts_with("..")
    }

    /// Where a file of the folder, or from outside it, lies in a frozen copy.
    pub fn frozen_place(&self) -> PathBuf {
        if !self.is_outside() {
            return self.path.clone();
        }
        let folder = ContentHash::of(&self.path.as_os_str().as_encoded_bytes());
        Path::new(FROZEN).join(folder.to_string())
    }
}

impl Project {
    pub(crate) fn on_disk(&self, file: &RecipeFile) -> Option<PathBuf> {
        let copy = || self.top().join(file.frozen_place());
        match file.collection {
            Some(_) => None,
            None if self.frozen.is_some() && copy().exists() => Some(copy()),
            None => Some(self.top().join(&file.path)),
        }
    }

    /// How to name the file to a user.
    pub(crate) fn name_of(&self, file: &RecipeFile) -> String {
        match &file.collection {
            Some(name) => format!("@{name}//{}", file.path.display()),
            None => shown(&self.on_disk(file).unwrap_or_default()),
        }
    }

    /// None if there is no such file.
    pub(crate) fn read(&self, file: &RecipeFile) -> Result<Option<String>, Error> {
        if let Some(name) = &file.collection {
            return Ok(self.collection(name)?.text(&file.path).map(str::to_owned));
        }
        let path = self.on_disk(file).unwrap_or_default();
        if let Some(draft) = self.drafts.get(&path) {
            return Ok(Some(draft.clone()));
        }
        self.refuse_private(&path, |_| true)?;
        match read_text(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read
                .map(Some)
                .map_err(|error| Error::Recipe(format!("cannot read {}: {error}", shown(&path)))),
        }
    }

    pub(crate) fn no_such(&self, file: &RecipeFile) -> Error {
        let problem = format!("there is no {}", self.name_of(file));
        let Some(name) = &file.collection else {
            return Error::Recipe(problem);
        };
        let near = self.collection(name).ok().and_then(|collection| {
            let paths = collection.entries().keys().filter_map(|it| it.to_str());
            did_you_mean(&file.path.to_string_lossy(), paths)
        });
        let hint = near.unwrap_or_else(|| match self.is_pinned(name) {
            true => {
                "`rstore list` shows the pinned files, and `rstore lock --update` takes newer ones"
                    .into()
            }
            false => "`rstore list` shows the files to load".into(),
        });
        Error::advised(problem, hint)
    }
}
