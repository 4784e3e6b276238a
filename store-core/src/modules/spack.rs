//! Telling Spack what a generation provides.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;

use super::declared_lines;
use crate::{Generation, Member, Result, Store};

/// A `packages.yaml` of every component whose recipe gives its spec, and of all that members list.
pub fn spack_packages(store: &Store, generation: &Generation) -> Result<String> {
    let mut specs = Vec::new();
    for id in store.closure([&generation.object])? {
        let made = store.records().realisations(&id)?.into_values();
        specs.extend(made.filter_map(|mut made| made.meta.remove("spack")));
    }
    Ok(render(
        &specs,
        &generation.members,
        &store.path(&generation.object),
    ))
}

fn render(specs: &[String], members: &[Member], prefix: &Path) -> String {
    // The members' lists come last and win, since only they know the gfx set that was asked for.
    let specs =
        specs
            .iter()
            .map(String::as_str)
            .chain(declared_lines(members, "spack-externals", prefix));
    let specs = specs.map(|spec| {
        (
            spec.split(['@', ' ', '+', '~']).next().unwrap_or_default(),
            spec,
        )
    });
    let mut compilers: BTreeMap<&str, BTreeMap<&str, _>> = BTreeMap::new();
    for line in declared_lines(members, "spack-compilers", prefix) {
        if let [package, language, program] = line.split(' ').collect::<Vec<_>>()[..]
            && prefix.join(program).exists()
        {
            compilers
                .entry(package)
                .or_default()
                .insert(language, prefix.join(program));
        }
    }
    // JSON is YAML, and quotes whatever a recipe wrote.
    let mut packages = String::new();
    for (name, spec) in BTreeMap::from_iter(specs) {
        let (key, spec, prefix) = (json!(name), json!(spec), json!(prefix));
        packages += &format!(
            "\n  {key}:\n    buildable: false\n    externals:\n    - spec: {spec}\n      prefix: {prefix}"
        );
        if let Some(programs) = compilers.get(name) {
            packages += &format!(
                "\n      extra_attributes:\n        compilers: {}",
                json!(programs).to_string().replace("\":\"", "\": \"")
            );
        }
    }
    match packages.is_empty() {
        true => "packages: {}".to_owned(),
        false => format!("packages:{packages}"),
    }
}

#[test]
fn only_what_the_prefix_holds_is_listed_and_a_compiler_has_its_programs() {
    let prefix = tempfile::tempdir().unwrap();
    for file in ["cc", "libblas.so"] {
        std::fs::write(prefix.path().join(file), "").unwrap();
    }
    let member = json!({
        "name": "sdk", "object": format!("{}-sdk", "0".repeat(32)), "gfx": [], "variant": {},
        "meta": {
            "spack-externals": "blas@1 target=a,b if libblas.so\nfft@1 if libfft.so\nllvm@1",
            "spack-compilers": "llvm c cc\nllvm fortran fc",
        },
    });
    let members = [serde_json::from_value(member).unwrap()];
    let text = render(&["blas@1".to_owned()], &members, prefix.path());
    let expected = r#"packages:
  "blas":
    buildable: false
    externals:
    - spec: "blas@1 target=a,b"
      prefix: "P"
  "llvm":
    buildable: false
    externals:
    - spec: "llvm@1"
      prefix: "P"
      extra_attributes:
        compilers: {"c": "P/cc"}"#;
    assert_eq!(text.replace(prefix.path().to_str().unwrap(), "P"), expected);
}
