//! The functions that recipes call.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use allocative::Allocative;
use anyhow::{Context, anyhow, bail, ensure};
use rstore_core::{Advice, DerivationHash, LOGICAL_STORE, StoreName, TreePath};
use starlark::any::ProvidesStaticType;
use starlark::collections::SmallMap;
use starlark::environment::GlobalsBuilder;
use starlark::eval::Evaluator;
use starlark::values::dict::{AllocDict, UnpackDictEntries};
use starlark::values::list::UnpackList;
use starlark::values::none::NoneOr;
use starlark::values::{Heap, NoSerialize, StarlarkValue, Value, ValueLike, starlark_value};
use starlark::{starlark_module, starlark_simple_value};

use crate::evaluate::Evaluation;
use crate::{
    Build, Conventions, Derivation, Download, GfxSet, Kind, LockRequest, Phase, RepositoryRequest,
    Resources, Shell, Source, Template, conda,
};

/// A derivation as a recipe holds it. Putting it into a string makes it an input.
#[derive(Clone, Debug, ProvidesStaticType, NoSerialize, Allocative)]
pub(crate) struct Handle {
    #[allocative(skip)]
    pub hash: DerivationHash,
    pub name: String,
    pub gfx: Vec<String>,
    pub variant: BTreeMap<String, String>,
    /// Only remembered, for helpers that make dependencies transitive.
    #[allocative(skip)]
    pub deps: std::sync::Arc<[Handle]>,
}
starlark_simple_value!(Handle);

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Template::marker(self.hash))
    }
}

#[starlark_value(type = "derivation")]
impl<'v> StarlarkValue<'v> for Handle {
    fn get_attr(&self, attribute: &str, heap: Heap<'v>) -> Option<Value<'v>> {
        match attribute {
            "name" => Some(heap.alloc(self.name.as_str())),
            "gfx" => Some(heap.alloc(self.gfx.clone())),
            "variant" => Some(heap.alloc(AllocDict(self.variant.clone()))),
            "deps" => Some(heap.alloc(self.deps.to_vec())),
            _ => None,
        }
    }

    fn equals(&self, other: Value<'v>) -> starlark::Result<bool> {
        Ok(other
            .downcast_ref::<Self>()
            .is_some_and(|other| other.hash == self.hash))
    }
}

type Texts<'v> = UnpackDictEntries<String, Value<'v>>;
type Strings = UnpackDictEntries<String, String>;

#[starlark_module]
pub(crate) fn recipe_functions(globals: &mut GlobalsBuilder) {
    fn source(
        path: &str,
        #[starlark(require = named)] name: Option<&str>,
        eval: &mut Evaluator,
    ) -> anyhow::Result<Handle> {
        let (evaluation, caller) = Evaluation::of(eval)?;
        let key = (
            caller.resolve(path),
            name.map(parse::<StoreName>).transpose()?,
        );
        if let Some(known) = evaluation.sources.borrow().get(&key) {
            return Ok(known.clone());
        }
        if let Some(omitted) = crate::freeze::omitted(&key.0) {
            return evaluation.add(omitted);
        }
        let source = Source::read(&key.0, key.1.clone())?;
        let handle = evaluation.add(Derivation::new(
            source.id.name.clone(),
            Kind::Source(source),
        ))?;
        let read = (key.0.clone(), Some(handle.hash));
        evaluation.read.borrow_mut().push(read);
        evaluation.sources.borrow_mut().insert(key, handle.clone());
        Ok(handle)
    }

    fn download(
        urls: UnpackList<String>,
        sha256: &str,
        #[starlark(require = named)] name: Option<&str>,
        eval: &mut Evaluator,
    ) -> anyhow::Result<Handle> {
        ensure!(!urls.items.is_empty(), "`urls` is empty");
        // Not from a URL, or a change of mirror would change the object.
        let name = parse(name.unwrap_or("download"))?;
        let download = Download {
            sha256: parse(sha256)?,
            urls: urls.items.into_iter().map(Into::into).collect(),
        };
        Evaluation::of(eval)?
            .0
            .add(Derivation::new(name, Kind::Download(download)))
    }

    fn conda(
        #[starlark(require = named)] name: &str,
        #[starlark(require = named)] lock: &str,
        #[starlark(require = named)] specs: UnpackList<String>,
        #[starlark(require = named)] only: Option<UnpackList<String>>,
        eval: &mut Evaluator,
    ) -> anyhow::Result<Handle> {
        let (evaluation, caller) = Evaluation::of(eval)?;
        let file = caller.resolve(lock);
        let mut specs = specs.items;
        specs.sort();
        let only = only.as_ref().map(|only| only.items.as_slice());
        let parsed = &mut evaluation.parsed_locks.borrow_mut();
        let derivation = conda::environment(parse(name)?, &file, &specs, only, parsed)?;
        evaluation.read.borrow_mut().push((file.clone(), None));
        if let Some(path) = file.on_disk() {
            let mut locks = evaluation.locks.borrow_mut();
            let clash = locks
                .iter()
                .any(|other| other.path == path && other.specs != specs);
            ensure!(
                !clash,
                "{file} is also the lock of other specs; give each its own"
            );
            locks.insert(LockRequest { path, specs });
        }
        evaluation.add(derivation)
    }

    fn repository_packages(
        #[starlark(require = named)] lock: &str,
        #[starlark(require = named)] repositories: UnpackList<String>,
        #[starlark(require = named)] names: UnpackList<String>,
        #[starlark(require = named)] per_gfx: UnpackList<String>,
        #[starlark(require = named)] host_packages: UnpackList<String>,
        #[starlark(require = named)] gfx: UnpackList<String>,
        eval: &mut Evaluator,
    ) -> anyhow::Result<Vec<Handle>> {
        let (evaluation, _) = Evaluation::of(eval)?;
        // From the top, since the caller is a built-in helper and the lock is the site's.
        let file = evaluation.top().resolve(lock);
        let sorted = |list: UnpackList<String>| Vec::from_iter(BTreeSet::from_iter(list.items));
        let repositories = repositories.items.iter().map(|text| text.parse());
        let request = RepositoryRequest {
            repositories: repositories.collect::<anyhow::Result<_>>()?,
            names: sorted(names),
            per_gfx: sorted(per_gfx),
            host_packages: sorted(host_packages),
        };
        ensure!(!request.names.is_empty(), "the list of packages is empty");
        if let Some(name) = request.per_gfx.iter().find(|name| !name.contains("{gfx}")) {
            bail!("each name in `per_gfx` must hold {{gfx}}, and {name:?} does not");
        }
        let downloads = request.downloads(&file, &gfx.items)?.into_iter();
        if let Some(path) = file.on_disk() {
            let mut locks = evaluation.repository_locks.borrow_mut();
            let is_own = *locks.entry(path).or_insert(request.clone()) == request;
            ensure!(
                is_own,
                "{file} is also the lock of other packages; give each its own"
            );
        }
        evaluation.read.borrow_mut().push((file, None));
        downloads.map(|download| evaluation.add(download)).collect()
    }

    #[allow(clippy::too_many_arguments)]
    fn derivation<'v>(
        #[starlark(require = named)] name: &str,
        #[starlark(require = named)] shell: Value<'v>,
        #[starlark(require = named)] phases: Texts<'v>,
        #[starlark(require = named)] env: Option<Texts<'v>>,
        #[starlark(require = named)] links: Option<Texts<'v>>,
        #[starlark(require = named)] checks: Option<Texts<'v>>,
        #[starlark(require = named, default = NoneOr::None)] gfx: NoneOr<UnpackList<String>>,
        #[starlark(require = named, default = false)] checks_ignore_gfx: bool,
        #[starlark(require = named)] variant: Option<Value<'v>>,
        #[starlark(require = named)] meta: Option<Strings>,
        #[starlark(require = named)] resources: Option<Strings>,
        #[starlark(require = named, default = NoneOr::None)] unsupported: NoneOr<String>,
        #[starlark(require = named)] resumable: Option<UnpackList<String>>,
        #[starlark(require = named)] sandbox: Option<i32>,
        #[starlark(require = named)] deps: Option<UnpackList<&'v Handle>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Handle> {
        let gfx: Option<GfxSet> = gfx
            .into_option()
            .map(|list| parse(&list.items.join(",")))
            .transpose()?;
        let refusal = if gfx.as_ref().is_some_and(GfxSet::is_empty) {
            let hint = "name your GPUs, as in `--gfx gfx90a,gfx1100`, or set RSTORE_GFX";
            Some((
                "it needs a gfx target, and none was given".to_owned(),
                Some(hint.to_owned()),
            ))
        } else {
            unsupported.into_option().map(|reason| (reason, None))
        };
        let (evaluation, _) = Evaluation::of(eval)?;
        let conventions =
            sandbox.map_or(Ok(evaluation.default_sandbox()), Conventions::numbered)?;
        let phases = read_phases(phases, &resumable.unwrap_or_default().items, conventions)?;
        let checks = BTreeMap::from_iter(templates(checks, check_step_name)?);
        let scripts = phases.iter().map(|it| &it.script).chain(checks.values());
        let latest = scripts.map(|script| conventions.for_script(script)).max();
        let build = Build {
            shell: Shell {
                program: template(shell)?,
                env: templates(env, check_variable)?.into_iter().collect(),
                links: templates(links, check_link)?.into_iter().collect(),
            },
            phases,
            checks,
            conventions: latest.unwrap_or(Conventions::FIRST),
            gfx: gfx.unwrap_or_default(),
            checks_ignore_gfx,
            variant: variant.map(read_variant).transpose()?.unwrap_or_default(),
            resources: read_resources(resources.unwrap_or_default())?,
        };
        let mut derivation = Derivation::new(parse(name)?, Kind::Build(Box::new(build)));
        derivation.meta = meta.unwrap_or_default().entries.into_iter().collect();
        derivation.refusal = refusal;
        Ok(Handle {
            deps: deps
                .into_iter()
                .flat_map(|list| list.items)
                .cloned()
                .collect(),
            ..evaluation.add(derivation)?
        })
    }
}

/// Starlark reports only an error's text, so the hint goes into it.
fn parse<T: std::str::FromStr<Err: Advice>>(text: &str) -> anyhow::Result<T> {
    text.parse()
        .map_err(|error: T::Err| anyhow!("{error}: {}", error.hint().unwrap_or_default()))
}

fn template(value: Value<'_>) -> anyhow::Result<Template> {
    let is_text = value.unpack_str().is_some() || value.downcast_ref::<Handle>().is_some();
    ensure!(
        is_text,
        "expected a string or a derivation, found {} {value}",
        value.get_type()
    );
    let text = value.to_str();
    ensure!(
        !text.contains('\0'),
        "a NUL character cannot be passed to a program"
    );
    Ok(Template::new(text))
}

fn templates(
    dict: Option<Texts<'_>>,
    check_key: fn(&str) -> anyhow::Result<()>,
) -> anyhow::Result<Vec<(String, Template)>> {
    let entries = dict.into_iter().flat_map(|dict| dict.entries);
    entries
        .map(|(key, value)| {
            check_key(&key)?;
            let text = template(value).map_err(|error| anyhow!("{key:?}: {error}"))?;
            Ok((key, text))
        })
        .collect()
}

fn read_phases(
    phases: Texts<'_>,
    resumable: &[String],
    conventions: Conventions,
) -> anyhow::Result<Vec<Phase<Template>>> {
    let phases = templates(Some(phases), check_step_name)?;
    let is_unknown = |name: &&String| phases.iter().all(|(phase, _)| phase != *name);
    if let Some(name) = resumable.iter().find(is_unknown) {
        bail!("`resumable` names {name:?}, which is not one of the phases");
    }
    let phase = |(name, script): (String, Template)| Phase {
        conventions: conventions.for_script(&script),
        resumable: resumable.contains(&name),
        name,
        script,
    };
    Ok(phases.into_iter().map(phase).collect())
}

fn check_step_name(name: &str) -> anyhow::Result<()> {
    let valid = !name.is_empty() && !name.contains(char::is_control);
    ensure!(
        valid,
        "{name:?} cannot name a phase or a check: use one line of text"
    );
    Ok(())
}

fn check_variable(name: &str) -> anyhow::Result<()> {
    ensure!(
        !matches!(name, "out" | "cores" | "gfx"),
        "rstore sets ${name} itself; choose another name"
    );
    ensure!(
        !name.is_empty() && !name.contains(['=', '\0']),
        "{name:?} cannot name a variable"
    );
    Ok(())
}

fn check_link(path: &str) -> anyhow::Result<()> {
    let inside = path
        .strip_prefix('/')
        .and_then(|inside| TreePath::new(inside).ok());
    let inside = inside.filter(|inside| !inside.is_root());
    let inside =
        inside.with_context(|| format!("the link {path:?} must be a plain absolute path"))?;
    let taken = [
        "build",
        "tmp",
        "dev",
        "proc",
        "ccache",
        "bin/sh",
        &LOGICAL_STORE[1..],
    ];
    let is_taken = taken
        .iter()
        .any(|taken| inside.as_path().starts_with(taken));
    ensure!(
        !is_taken && !matches!(path, "/bin" | "/etc"),
        "the sandbox provides {path} itself"
    );
    Ok(())
}

fn read_variant(value: Value<'_>) -> anyhow::Result<BTreeMap<String, String>> {
    use starlark::values::UnpackValue;

    if let Some(text) = value.unpack_str() {
        return Ok(BTreeMap::from([("variant".to_owned(), text.to_owned())]));
    }
    let dict = SmallMap::<String, Value<'_>>::unpack_value(value)
        .ok()
        .flatten();
    let dict = dict.context("`variant` must be a string or a dict")?;
    Ok(dict
        .into_iter()
        .map(|(key, value)| (key, value.to_str()))
        .collect())
}

fn read_resources(dict: Strings) -> anyhow::Result<Resources> {
    let mut resources = Resources::default();
    for (key, text) in dict.entries {
        let wrong = |example: &str| anyhow!("the {key} {text:?} is not of the form {example:?}");
        match key.as_str() {
            "memory" => {
                let size: bytesize::ByteSize = text.parse().map_err(|_| wrong("2 GiB"))?;
                resources.memory = Some(size.as_u64());
            }
            "time" => {
                resources.time = Some(humantime::parse_duration(&text).map_err(|_| wrong("90min"))?)
            }
            _ => bail!("`resources` takes \"memory\" and \"time\", not {key:?}"),
        }
    }
    Ok(resources)
}
