//! A derivation, and the three hashes that are taken of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rstore_core::{Address, BuildKey, CheckKey, DerivationHash, ObjectId, StoreName};
use serde::Serialize;

use crate::{CondaPackage, Conventions, External, GfxSet, Revision, Sha256, Source, Template};

/// What serialises is what the derivation hash covers.
#[derive(Debug, Serialize)]
pub struct Derivation {
    pub name: StoreName,
    pub kind: Kind,
    #[serde(skip)]
    pub meta: BTreeMap<String, String>,
    /// Why no plan may include this, with a hint. Not an error until a plan does.
    #[serde(skip)]
    pub(crate) refusal: Option<(String, Option<String>)>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Source(Source),
    Download(Download),
    Conda(Vec<CondaPackage>),
    Build(Box<Build>),
}

#[derive(Debug, Serialize)]
pub struct Download {
    pub sha256: Sha256,
    #[serde(skip)]
    pub urls: Vec<Address>,
    /// With this, it is a folder, and `sha256` is that of a tar which rstore makes of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git: Option<Revision>,
    /// In bytes, for estimates.
    #[serde(skip)]
    pub size: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct Build {
    pub shell: Shell<Template>,
    pub phases: Vec<Phase<Template>>,
    pub checks: BTreeMap<String, Template>,
    pub gfx: GfxSet,
    /// The checks pass once for every gfx set, so a new GPU does not need the output at hand.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) checks_ignore_gfx: bool,
    /// The targets of those checks that have their own, and so pass once for any gfx set.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) gfx_of_checks: BTreeMap<String, GfxSet>,
    pub variant: BTreeMap<String, String>,
    #[serde(skip)]
    pub resources: Resources,
    /// The latest that any of its scripts needs.
    #[serde(skip_serializing_if = "Conventions::is_first")]
    pub conventions: Conventions,
}

/// What both phases and checks run in.
#[derive(Clone, Debug, Serialize)]
pub struct Shell<Text> {
    pub program: Text,
    pub env: BTreeMap<String, Text>,
    pub links: BTreeMap<String, Text>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Phase<Text> {
    pub name: String,
    pub script: Text,
    #[serde(skip_serializing_if = "Conventions::is_first")]
    pub conventions: Conventions,
    /// Its program knows what it has finished, and so can go on among its own leftovers.
    #[serde(skip)]
    pub resumable: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Resources {
    /// Bytes that one compile job needs.
    pub memory: Option<u64>,
    pub time: Option<Duration>,
    /// Bytes that its work directory and its output take together.
    pub disk: Option<u64>,
}

/// Gives an input's path, which depends on what it was built into.
type PathOf<'a> = &'a dyn Fn(DerivationHash) -> String;

impl Derivation {
    pub(crate) fn new(name: StoreName, kind: Kind) -> Self {
        Self {
            name,
            kind,
            meta: BTreeMap::new(),
            refusal: None,
        }
    }

    /// Stands for what cannot be made, and stops any plan that needs it.
    pub(crate) fn refused(name: StoreName, reason: String, hint: &str) -> Self {
        Self {
            refusal: Some((reason, Some(hint.to_owned()))),
            ..Self::new(name, Kind::Conda(Vec::new()))
        }
    }

    pub fn as_build(&self) -> Option<&Build> {
        match &self.kind {
            Kind::Build(build) => Some(build),
            _ => None,
        }
    }

    pub fn as_external(&self) -> Option<&External> {
        match &self.kind {
            Kind::Source(source) => source.external(),
            _ => None,
        }
    }

    /// What the phases can see.
    pub fn build_inputs(&self) -> BTreeSet<DerivationHash> {
        let of_build = |build: &Build| {
            let phases = build.phases.iter().flat_map(|phase| phase.script.inputs());
            build.shell.inputs().chain(phases).collect()
        };
        self.as_build().map(of_build).unwrap_or_default()
    }

    /// What the phases or the checks can see.
    pub fn inputs(&self) -> BTreeSet<DerivationHash> {
        let checks = self
            .as_build()
            .into_iter()
            .flat_map(|build| build.checks.values());
        checks
            .flat_map(Template::inputs)
            .chain(self.build_inputs())
            .collect()
    }

    pub fn build_key(&self, path_of: PathOf<'_>) -> BuildKey {
        match self.as_build() {
            Some(build) => BuildKey::of(&(
                &self.name,
                build.shell.render(path_of),
                build.render_phases(path_of),
            )),
            None => BuildKey::of(self),
        }
    }
}

impl Build {
    pub fn render_phases(&self, path_of: PathOf<'_>) -> Vec<Phase<String>> {
        let render = |phase: &Phase<Template>| Phase {
            name: phase.name.clone(),
            script: phase.script.render(path_of),
            conventions: phase.conventions,
            resumable: phase.resumable,
        };
        self.phases.iter().map(render).collect()
    }

    /// What one check can see, beside the output.
    pub fn check_inputs(&self, check: &str) -> BTreeSet<DerivationHash> {
        self.shell
            .inputs()
            .chain(self.checks[check].inputs())
            .collect()
    }

    /// The targets that a check is given.
    pub fn checked_gfx(&self, check: &str) -> GfxSet {
        let usual = (!self.checks_ignore_gfx).then_some(&self.gfx);
        self.gfx_of_checks
            .get(check)
            .or(usual)
            .cloned()
            .unwrap_or_default()
    }

    pub fn check_keys(&self, output: &ObjectId, path_of: PathOf<'_>) -> BTreeMap<String, CheckKey> {
        let shell = self.shell.render(path_of);
        let key = |name: &str, script: &Template| {
            let seen = (
                &shell,
                script.render(path_of),
                output,
                self.checked_gfx(name),
            );
            match self.conventions.for_script(script) {
                Conventions::FIRST => CheckKey::of(&seen),
                later => CheckKey::of(&(seen, later)),
            }
        };
        self.checks
            .iter()
            .map(|(name, script)| (name.clone(), key(name, script)))
            .collect()
    }
}

impl Shell<Template> {
    fn inputs(&self) -> impl Iterator<Item = DerivationHash> {
        let texts = self.env.values().chain(self.links.values());
        texts.chain([&self.program]).flat_map(Template::inputs)
    }

    pub fn render(&self, path_of: PathOf<'_>) -> Shell<String> {
        let render_all = |map: &BTreeMap<String, Template>| {
            map.iter()
                .map(|(key, text)| (key.clone(), text.render(path_of)))
                .collect()
        };
        Shell {
            program: self.program.render(path_of),
            env: render_all(&self.env),
            links: render_all(&self.links),
        }
    }
}
