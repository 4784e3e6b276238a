//! What a derivation is made from, in CycloneDX 1.6.

use std::collections::BTreeSet;

use rstore_core::DerivationHash;
use serde_json::{Value, json};

use crate::{Build, CondaPackage, Download, External, Graph, Kind, Sha256};

fn hashes(sha256: Sha256) -> Value {
    json!([{"alg": "SHA-256", "content": sha256.to_string()}])
}

fn property(name: &str, value: impl ToString) -> Value {
    json!({"name": format!("rstore:{name}"), "value": value.to_string()})
}

/// By name, since recipes and packages do not all keep to SPDX.
fn licences(name: Option<&String>) -> Value {
    let licence = name.map(|name| json!({"license": {"name": name}}));
    licence.into_iter().collect()
}

fn places(download: &Download) -> impl Iterator<Item = Value> {
    download.urls.iter().map(|url| match &download.git {
        // Its SHA-256 is of a tar that only rstore makes.
        Some(revision) => {
            json!({"type": "vcs", "url": url, "comment": format!("revision {}", revision.rev())})
        }
        None => {
            json!({"type": "source-distribution", "url": url, "hashes": hashes(download.sha256)})
        }
    })
}

fn conda_component(package: &CondaPackage) -> Value {
    let (subdir, file) = package.file.split_once('/').unwrap_or_default();
    let stem = file.trim_end_matches(".conda").trim_end_matches(".tar.bz2");
    let mut parts = stem.rsplit('-');
    let [build, version] = [(); 2].map(|()| parts.next().unwrap_or_default());
    let name = package.name();
    json!({
        "type": "library",
        "name": name,
        "version": version,
        "purl": format!("pkg:conda/{name}@{version}?build={build}&channel=conda-forge&subdir={subdir}"),
        "hashes": hashes(package.sha256),
        "licenses": licences(package.license.as_ref()),
        "externalReferences": [{"type": "distribution", "url": format!("conda-forge:{}", package.file)}],
    })
}

impl Graph {
    /// Lists all that the phases of `top`, and of everything below it, can see.
    pub fn bill_of_materials(&self, top: DerivationHash) -> Value {
        let (mut seen, mut waiting) = (BTreeSet::new(), vec![top]);
        while let Some(drv) = waiting.pop() {
            if seen.insert(drv) {
                waiting.extend(self[drv].build_inputs());
            }
        }
        let dependencies = seen
            .iter()
            .map(|drv| json!({"ref": drv, "dependsOn": self[*drv].build_inputs()}));
        let mut below: Vec<DerivationHash> = seen.iter().copied().filter(|d| *d != top).collect();
        below.sort_by_key(|drv| &self[*drv].name);
        let tool =
            json!({"type": "application", "name": "rstore", "version": env!("CARGO_PKG_VERSION")});
        json!({
            "bomFormat": "CycloneDX",
            "specVersion": "1.6",
            "metadata": {"component": self.component(top), "tools": {"components": [tool]}},
            "components": below.into_iter().map(|drv| self.component(drv)).collect::<Value>(),
            "dependencies": dependencies.collect::<Value>(),
        })
    }

    fn component(&self, drv: DerivationHash) -> Value {
        let derivation = &self[drv];
        let mut component = match &derivation.kind {
            Kind::Source(source) if let Some(External { record, .. }) = source.external() => {
                let places = record
                    .places
                    .keys()
                    .map(|place| property("place", place.display()));
                let about = [
                    property("external", record.path.display()),
                    property("content", record.content()),
                ];
                let properties: Value = about.into_iter().chain(places).collect();
                let mut component = json!({"type": "library", "properties": properties});
                if let Some(version) = &record.version {
                    component["version"] = json!(version);
                }
                component
            }
            Kind::Source(source) => {
                json!({"type": "file", "properties": [property("object", &source.id)]})
            }
            Kind::Download(download) => json!({
                "type": "file",
                "hashes": hashes(download.sha256),
                "externalReferences": places(download).collect::<Value>(),
            }),
            Kind::Conda(packages) => json!({
                "type": "framework",
                "components": packages.iter().map(conda_component).collect::<Value>(),
            }),
            Kind::Build(build) => self.built_component(drv, build),
        };
        component["bom-ref"] = json!(drv);
        component["name"] = json!(derivation.name);
        for key in ["version", "description"] {
            if let Some(text) = derivation.meta.get(key) {
                component[key] = json!(text);
            }
        }
        component
    }

    fn built_component(&self, drv: DerivationHash, build: &Build) -> Value {
        let (mut sources, mut patches) = (Vec::new(), Vec::new());
        for input in self[drv].build_inputs() {
            let name = self[input].name.as_str();
            if name.ends_with(".patch") || name.ends_with(".diff") {
                let place = format!("urn:rstore:{input}:{name}");
                patches.push(json!({"type": "unofficial", "diff": {"url": place}}));
            } else if let Kind::Download(download) = &self[input].kind {
                sources.extend(places(download));
            }
        }
        // Recipes edit sources in this phase, without a patch file.
        let phases = build.render_phases(&|input| format!("{{{}}}", self[input].name));
        let unpack = phases.into_iter().find(|phase| phase.name == "unpack");
        let variant = build.variant.iter().map(|(key, text)| property(key, text));
        json!({
            "type": "library",
            "licenses": licences(self[drv].meta.get("license")),
            "externalReferences": sources,
            "pedigree": {"patches": patches, "notes": unpack.map(|phase| phase.script).unwrap_or_default()},
            "properties": variant.chain([property("gfx", &build.gfx)]).collect::<Value>(),
        })
    }
}
