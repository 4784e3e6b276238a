//! `derivation`, by which recipes describe a build.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow, bail, ensure};
use rstore_core::{LOGICAL_STORE, TreePath, without_credentials};
use starlark::collections::SmallMap;
use starlark::environment::GlobalsBuilder;
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::UnpackValue;
use starlark::values::dict::UnpackDictEntries;
use starlark::values::list::UnpackList;
use starlark::values::none::NoneOr;
use starlark::values::{Value, ValueLike};

use super::evaluation::Evaluation;
use super::handle::Handle;
use crate::secrets::holds_secret;
use crate::{
    Build, Conventions, Derivation, Engine, Error, GfxSet, Kind, Phase, Resources, Shell, Template,
};

type Texts<'v> = UnpackDictEntries<String, Value<'v>>;
type Strings = UnpackDictEntries<String, String>;

#[starlark_module]
pub(crate) fn build_functions(globals: &mut GlobalsBuilder) {
    /// Scripts that fill $out in a sandbox. `package` of @rocm//package.star writes them for you.
    ///
    /// Putting a source or another derivation into one of these strings makes it an input.
    ///
    /// shell: the program that runs each script, such as SHELL of @rocm//bootstrap.star.
    /// phases: scripts by name, run in order in /build.
    /// env, links: variables, and links in the sandbox such as {"/usr/bin/env": ...}.
    /// checks: scripts by name, which see $out read-only. A failure keeps the build.
    ///   One that is (script, targets) gets those as $gfx, and is not run again for a new gfx set.
    /// gfx: the GPU targets, usually options.gfx. Checks get them as $gfx.
    /// checks_ignore_gfx: whether the checks pass once for all targets.
    /// variant: a string or dict that is hashed and shown.
    /// meta: strings in no hash, such as version, description and license.
    /// resources: such as {"memory": "2 GiB", "time": "1h"}, for one compile job and for all,
    ///   and "disk" for the work directory and the output.
    /// unsupported: a reason that stops any plan that needs this.
    /// resumable: the phases that can go on among their own leftovers, as Ninja can.
    /// sandbox: the version of the rules by which scripts run.
    /// deps: derivations that are only remembered, as the attribute `deps`.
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
        let (evaluation, caller) = Evaluation::of(eval)?;
        let engine = evaluation.engine_of(&caller);
        let conventions = sandbox.map_or(Ok(engine.default_sandbox()), Conventions::numbered)?;
        let phases = read_phases(phases, &resumable.unwrap_or_default().items, conventions)?;
        let (checks, gfx_of_checks) = read_checks(checks)?;
        let checks = BTreeMap::from_iter(templates(Some(checks), check_step_name)?);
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
            gfx_of_checks,
            variant: variant.map(read_variant).transpose()?.unwrap_or_default(),
            resources: read_resources(resources.unwrap_or_default())?,
        };
        let leak = (engine > Engine::FIRST)
            .then(|| password_in(&build))
            .flatten();
        let mut derivation = Derivation::new(parse(name)?, Kind::Build(Box::new(build)));
        let meta = meta.unwrap_or_default().entries.into_iter();
        derivation.meta = meta
            .map(|(key, text)| (key, without_credentials(&text).into()))
            .collect();
        derivation.refusal = refusal.or(leak);
        let deps = deps.into_iter().flat_map(|list| list.items).cloned();
        Ok(Handle {
            deps: deps.collect(),
            ..evaluation.add(derivation)?
        })
    }
}

/// As one of our errors, whose hint is then shown.
pub(super) fn parse<T: std::str::FromStr<Err: Into<Error>>>(text: &str) -> Result<T, Error> {
    text.parse().map_err(Into::into)
}

/// A refusal, since scripts reach logs and records that everyone may read.
fn password_in(build: &Build) -> Option<(String, Option<String>)> {
    let phases = build.phases.iter().map(|it| (&it.name, &it.script));
    let texts = (phases.chain(&build.checks).chain(&build.shell.env))
        .map(|(name, template)| (name, template.text()));
    let variant = build.variant.iter().map(|(name, it)| (name, it.as_str()));
    let (name, _) = texts.chain(variant).find(|(_, text)| holds_secret(text))?;
    Some((
        format!("its `{name}` holds a URL with a password, which everyone could read in the store"),
        Some("a build has no network, so give the URL to `download` or `git`".to_owned()),
    ))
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

/// The scripts, and the targets of those that name their own.
fn read_checks(checks: Option<Texts<'_>>) -> anyhow::Result<(Texts<'_>, BTreeMap<String, GfxSet>)> {
    let (mut entries, mut gfx) = (
        checks.map(|it| it.entries).unwrap_or_default(),
        BTreeMap::new(),
    );
    for (name, value) in &mut entries {
        if let Ok(Some((script, targets))) = <(Value<'_>, UnpackList<String>)>::unpack_value(*value)
        {
            gfx.insert(name.clone(), parse(&targets.items.join(","))?);
            *value = script;
        }
    }
    Ok((Texts { entries }, gfx))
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
            "disk" => {
                let size: bytesize::ByteSize = text.parse().map_err(|_| wrong("20 GiB"))?;
                resources.disk = Some(size.as_u64());
            }
            "time" => {
                resources.time = Some(humantime::parse_duration(&text).map_err(|_| wrong("90min"))?)
            }
            _ => bail!("`resources` takes \"memory\", \"time\" and \"disk\", not {key:?}"),
        }
    }
    Ok(resources)
}
