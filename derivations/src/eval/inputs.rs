//! The functions by which recipes name what is not built: files, downloads and packages.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::str::FromStr;

use anyhow::{bail, ensure};
use rstore_core::{Address, Advice, StoreName};
use starlark::environment::GlobalsBuilder;
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::list::UnpackList;
use starlark::values::none::NoneOr;
use starlark::values::{UnpackValue, Value};

use super::builtins::parse;
use super::evaluation::Evaluation;
use super::handle::Handle;
use super::parse::place;
use super::recipe_file::RecipeFile;
use crate::project::is_clutter;
use crate::{
    CondaLock, Derivation, Download, Kind, LockRequest, PinnedKey, RepositoryRequest, Revision,
    Source, Upstream, locks,
};

#[starlark_module]
pub(crate) fn input_functions(globals: &mut GlobalsBuilder) {
    /// A local file or folder, known by its content, less `.git` and `result` links.
    ///
    /// `path` starts from this file's folder, or after `//` from that of rstore.star.
    fn source(
        path: &str,
        #[starlark(require = named)] name: Option<&str>,
        eval: &mut Evaluator,
    ) -> anyhow::Result<Handle> {
        let (evaluation, caller) = Evaluation::of(eval)?;
        let name = name.map(parse::<StoreName>).transpose()?;
        let key = (caller.resolve(path)?, name);
        if let Some(known) = evaluation.sources.borrow().get(&key) {
            return Ok(known.clone());
        }
        let handle = evaluation.source(&key.0, key.1.clone())?;
        evaluation.sources.borrow_mut().insert(key, handle.clone());
        Ok(handle)
    }

    /// A file from a URL, or from the first of a list that has it.
    ///
    /// Without `sha256`, `rstore lock` finds the hash and records it in rstore.lock.
    /// `size`, in bytes, is only for estimates.
    fn download<'v>(
        urls: Value<'v>,
        #[starlark(default = NoneOr::None)] sha256: NoneOr<&str>,
        #[starlark(require = named, default = "download")] name: &str,
        #[starlark(require = named, default = NoneOr::None)] size: NoneOr<u64>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Handle> {
        // The name is not from a URL, or a change of mirror would change the object.
        let upstream = Upstream {
            urls: read_urls(urls)?,
            git: None,
        };
        fetched(eval, parse(name)?, upstream, sha256, size.into_option())
    }

    /// The files of a commit, tag or branch of a Git repository, as a folder.
    ///
    /// Without `sha256`, `rstore lock` records the commit and the hash in rstore.lock.
    fn git<'v>(
        url: Value<'v>,
        rev: &str,
        #[starlark(default = NoneOr::None)] sha256: NoneOr<&str>,
        #[starlark(require = named, default = "source")] name: &str,
        #[starlark(require = named, default = false)] submodules: bool,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Handle> {
        let upstream = Upstream {
            urls: read_urls(url)?,
            git: Some(Revision::new(rev, submodules)?),
        };
        let is_whole = |url: &Address| url.expose().starts_with('/') || url.expose().contains(':');
        ensure!(
            upstream.urls.iter().all(is_whole),
            "a repository is named by a URL or an absolute path"
        );
        fetched(eval, parse(name)?, upstream, sha256, None)
    }

    /// conda-forge packages in one prefix, or `only` some of them.
    ///
    /// `rstore lock` solves `specs`, such as ["python=3.12"], into the file `lock`.
    fn conda(
        #[starlark(require = named)] name: &str,
        #[starlark(require = named)] lock: &str,
        #[starlark(require = named)] specs: UnpackList<String>,
        #[starlark(require = named)] only: Option<UnpackList<String>>,
        eval: &mut Evaluator,
    ) -> anyhow::Result<Handle> {
        let (evaluation, caller) = Evaluation::of(eval)?;
        let file = caller.resolve(lock)?;
        let shown = evaluation.project.name_of(&file);
        let mut specs = specs.items;
        specs.sort();
        let only = only.as_ref().map(|only| only.items.as_slice());
        let mut parsed = evaluation.parsed_locks.borrow_mut();
        let lock = match parsed.entry(file.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(evaluation.read(&file)?.map(|it| CondaLock::parse(&it)))
            }
        };
        let derivation = locks::environment(parse(name)?, &shown, lock.as_ref(), &specs, only)?;
        if let Some(path) = evaluation.project.on_disk(&file) {
            let locks = &mut evaluation.recipes.borrow_mut().locks;
            let clash = locks
                .iter()
                .any(|other| other.path == path && other.specs != specs);
            ensure!(
                !clash,
                "{shown} is also the lock of other specs; give each its own"
            );
            locks.insert(LockRequest { path, specs });
        }
        evaluation.add(derivation)
    }

    /// The files of RPM or DEB packages, as `rocm_vendor` of @rocm//vendor.star asks for them.
    #[allow(clippy::too_many_arguments)]
    fn repository_packages(
        #[starlark(require = named)] lock: &str,
        #[starlark(require = named)] repositories: UnpackList<String>,
        #[starlark(require = named)] names: UnpackList<String>,
        #[starlark(require = named)] per_gfx: UnpackList<String>,
        #[starlark(require = named)] host_packages: UnpackList<String>,
        #[starlark(require = named)] gfx: UnpackList<String>,
        #[starlark(require = named)] keys: Option<UnpackList<String>>,
        #[starlark(require = named)] unsigned: Option<UnpackList<String>>,
        #[starlark(require = named, default = "")] version: &str,
        eval: &mut Evaluator,
    ) -> anyhow::Result<Vec<Handle>> {
        let (evaluation, _) = Evaluation::of(eval)?;
        // From the top, since the caller is a built-in helper and the lock is the site's.
        let file = RecipeFile::top(&evaluation.project.origin).resolve(lock)?;
        let shown = evaluation.project.name_of(&file);
        let sorted = |list: UnpackList<String>| Vec::from_iter(BTreeSet::from_iter(list.items));
        let mut request = RepositoryRequest {
            repositories: each_parsed(repositories)?,
            names: sorted(names),
            per_gfx: sorted(per_gfx),
            host_packages: sorted(host_packages),
            version: version.to_owned(),
        };
        let mut keys: Vec<PinnedKey> = each_parsed(keys.unwrap_or_default())?;
        keys.iter_mut().try_for_each(|key| evaluation.locate(key))?;
        request.trust(keys, &each_parsed(unsigned.unwrap_or_default())?)?;
        ensure!(!request.names.is_empty(), "the list of packages is empty");
        if let Some(name) = request.per_gfx.iter().find(|name| !name.contains("{gfx}")) {
            bail!("each name in `per_gfx` must hold {{gfx}}, and {name:?} does not");
        }
        let name = StoreName::lossy(&file.path.to_string_lossy());
        let downloads = request.downloads(name, &shown, evaluation.read(&file)?, &gfx.items)?;
        if let Some(path) = evaluation.project.on_disk(&file) {
            let locks = &mut evaluation.recipes.borrow_mut().repository_locks;
            let is_own = *locks.entry(path).or_insert(request.clone()) == request;
            ensure!(
                is_own,
                "{shown} is also the lock of other packages; give each its own"
            );
        }
        downloads.into_iter().map(|it| evaluation.add(it)).collect()
    }
}

fn each_parsed<T: FromStr<Err = anyhow::Error>>(
    list: UnpackList<String>,
) -> anyhow::Result<Vec<T>> {
    list.items.iter().map(|text| text.parse()).collect()
}

fn read_urls(value: Value<'_>) -> anyhow::Result<Vec<Address>> {
    let list = UnpackList::<&str>::unpack_value(value).ok().flatten();
    let urls = value.unpack_str().map(|url| vec![url]);
    match urls.or(list.map(|list| list.items)) {
        Some(urls) if urls.is_empty() => bail!("`urls` is empty"),
        Some(urls) => Ok(urls.into_iter().map(Address::from).collect()),
        None => bail!(
            "expected a URL or a list of them, found {}",
            value.get_type()
        ),
    }
}

/// A download or a revision, by the recipe's hash or else by a lock's.
fn fetched(
    eval: &Evaluator<'_, '_, '_>,
    name: StoreName,
    mut upstream: Upstream,
    sha256: NoneOr<&str>,
    size: Option<u64>,
) -> anyhow::Result<Handle> {
    let (evaluation, caller) = Evaluation::of(eval)?;
    let project = &evaluation.project;
    (evaluation.recipes.borrow_mut().urls).extend(upstream.urls.iter().cloned());
    let sha256 = match sha256.into_option().filter(|text| !text.trim().is_empty()) {
        Some(text) => parse(text)?,
        None => {
            let theirs = caller.collection.map(|name| project.collection(&name));
            let theirs = theirs.transpose()?;
            let theirs = theirs.as_ref().and_then(|it| it.pins.source(&upstream));
            if theirs.is_none() {
                (evaluation.recipes.borrow_mut().unhashed).push(upstream.clone());
            }
            let Some(locked) = theirs.or(project.pins.source(&upstream)) else {
                let place = eval.call_stack_top_location().as_ref().map(place);
                let (place, url) = (place.unwrap_or_default(), upstream.url());
                let reason = format!("{place} gives no sha256 for {url}, and no lock has one");
                return evaluation.add(Derivation::refused(name, reason, "run `rstore lock`"));
            };
            upstream.git = locked.upstream(false)?.git;
            locked.sha256
        }
    };
    let Upstream { urls, git } = upstream;
    let download = Download {
        sha256,
        urls,
        git,
        size,
    };
    evaluation.add(Derivation::new(name, Kind::Download(download)))
}

impl Evaluation {
    /// A key's path starts where the lock's does. Only `lock` reads it, so no frozen copy holds it.
    fn locate(&self, key: &mut PinnedKey) -> anyhow::Result<()> {
        let typed = key.file.expose();
        if typed.contains(':') {
            self.recipes.borrow_mut().urls.extend([key.file.clone()]);
        } else if !typed.starts_with('/') {
            let path = std::path::absolute(self.project.top().join(typed))?;
            key.file = path.display().to_string().into();
        }
        Ok(())
    }

    fn source(&self, file: &RecipeFile, name: Option<StoreName>) -> anyhow::Result<Handle> {
        let project = &self.project;
        let last = file.path.file_name().unwrap_or_default();
        let name = name.unwrap_or_else(|| StoreName::lossy(&last.to_string_lossy()));
        let whole_name = || StoreName::lossy(&file.path.to_string_lossy());
        let source = match &file.collection {
            Some(collection) => {
                (self.recipes.borrow_mut().collections).insert(collection.clone());
                let (collection, mut tree) = (
                    project.collection(collection)?,
                    rstore_core::MemoryTree::new(name),
                );
                collection
                    .add_to(&mut tree, &file.path, Path::new(""))?
                    .then(|| Source::in_memory(tree))
            }
            None => {
                let path = project.on_disk(file).unwrap_or_default();
                let top = path.canonicalize().unwrap_or_default();
                if let Err(error) = project.refuse_private(&path, |it| !is_clutter(&top, it)) {
                    let (reason, hint) = (error.to_string(), error.hint().unwrap_or_default());
                    return self.add(Derivation::refused(whole_name(), reason, &hint));
                }
                let is_omitted = project.frozen.is_some() && !path.exists();
                (!is_omitted)
                    .then(|| Source::on_disk(&path, name, is_clutter))
                    .transpose()?
            }
        };
        let Some(source) = source else {
            // A frozen copy leaves out what its profile did not need.
            let collection = file.collection.as_ref();
            if project.frozen.is_none() || collection.is_some_and(|it| project.is_pinned(it)) {
                return Err(project.no_such(file).into());
            }
            let file = project.name_of(file);
            let reason = format!("the profile that these recipes came from did not need {file}");
            return self.add(Derivation::refused(whole_name(), reason, "copy it there"));
        };
        let name = source.id.name.clone();
        let handle = self.add(Derivation::new(name, Kind::Source(source)))?;
        if file.collection.is_none() {
            (self.recipes.borrow_mut().sources).push((file.clone(), handle.hash));
        }
        Ok(handle)
    }
}
