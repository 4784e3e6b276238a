//! Telling EasyBuild and Spack what a generation provides.

use std::collections::BTreeMap;

use rstore_core::{Generation, Store, StoreName};
use serde_json::json;

use crate::environment::Setting;
use crate::error::Result;
use crate::output::joined;

/// The names that EasyBuild knows a module by, each with its version.
fn software(
    name: &str,
    version: &str,
    generation: &Generation,
    prefix: &str,
) -> BTreeMap<String, String> {
    // Only a whole SDK has this list.
    let listed =
        std::fs::read_to_string(format!("{prefix}/share/rstore/libraries")).unwrap_or_default();
    let libraries = listed.lines().filter_map(|line| line.split_once(' '));
    let libraries = libraries.filter(|(name, _)| name.parse::<StoreName>().is_ok());
    let members = generation.members.iter().map(|member| {
        let own = member.meta.get("version");
        (member.name.as_str(), own.map_or(version, String::as_str))
    });
    let all = libraries.chain(members).chain([(name, version)]);
    all.map(|(name, version)| (name.to_owned(), version.to_owned()))
        .collect()
}

pub fn easybuild_variables(
    name: &str,
    version: &str,
    generation: &Generation,
    prefix: &str,
) -> Vec<Setting> {
    let variables = software(name, version, generation, prefix)
        .into_iter()
        .flat_map(|(name, version)| {
            let name = name
                .to_uppercase()
                .replace('+', "PLUS")
                .replace('-', "MIN")
                .replace('.', "");
            [
                Setting::Set(format!("EBROOT{name}"), prefix.to_owned()),
                Setting::Set(format!("EBVERSION{name}"), version),
            ]
        });
    variables.collect()
}

/// One section of EasyBuild's external-module metadata.
pub fn easybuild_metadata(
    name: &str,
    version: &str,
    generation: &Generation,
    prefix: &str,
) -> String {
    let software = software(name, version, generation, prefix);
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "+-._".contains(*c);
    let versions = software
        .values()
        .map(|text| text.chars().filter(is_plain).collect::<String>());
    let (names, versions) = (joined(software.keys(), ", "), joined(versions, ", "));
    format!("[{name}/{version}]\nname = {names}\nversion = {versions}\nprefix = {prefix}\n\n")
}

/// A `packages.yaml` of every component whose recipe gives its Spack spec.
pub fn spack_packages(store: &Store, generation: &Generation) -> Result<String> {
    let mut specs = BTreeMap::new();
    for id in store.closure([&generation.object])? {
        for made in store.realisations(&id)?.into_values() {
            let spec = made.meta.get("spack").cloned();
            specs.extend(
                spec.map(|spec| (spec.split('@').next().unwrap_or_default().to_owned(), spec)),
            );
        }
    }
    // A JSON string is a YAML string.
    let prefix = json!(store.path(&generation.object));
    let packages = specs.iter().map(|(name, spec)| {
        let (name, spec) = (json!(name), json!(spec));
        format!("\n  {name}:\n    buildable: false\n    externals:\n    - spec: {spec}\n      prefix: {prefix}")
    });
    Ok(format!(
        "packages:{}",
        if specs.is_empty() {
            " {}".to_owned()
        } else {
            joined(packages, "")
        }
    ))
}
