//! What `package` makes of its arguments, and how the collection is laid out.

use std::path::Path;

use rstore_derivations::{Build, Error, Options, Origin, Recipes, evaluate};

/// `body` may call `make(name, ...)`, and returns the package `it`.
fn evaluated(body: &str) -> Result<Recipes, Error> {
    let folder = tempfile::tempdir().unwrap();
    let recipe = format!(
        "load('@rocm//package.star', 'package')
def make(name, source = source('src'), **rest): return package(name = name, source = source, **rest)
def packages(options): return {{'it': {body}}}"
    );
    std::fs::write(folder.path().join("rstore.star"), recipe).unwrap();
    std::fs::write(folder.path().join("src"), "").unwrap();
    evaluate(&Origin::Folder(folder.path().into()), &Options::default())
}

fn build_of(recipes: &Recipes) -> &Build {
    recipes.graph[recipes.packages["it"]].as_build().unwrap()
}

#[test]
fn a_package_needs_neither_llvm_nor_a_gfx_set() {
    let recipes = evaluated("make('a')").unwrap();
    let wanted = [recipes.packages["it"]];
    recipes.graph.admit(&wanted).unwrap();
    for drv in recipes.graph.in_order(&wanted) {
        assert!(!recipes.graph[drv].name.as_str().contains("llvm"));
    }
}

#[test]
fn dependencies_are_transitive_and_those_named_come_first() {
    let body = "make('top', deps = [make('b', deps = [make('c', deps = [make('d')])]), make('d'), make('e')], env = {'C_INCLUDE_PATH': 'own'})";
    let recipes = evaluated(body).unwrap();
    let name_of = |input| recipes.graph[input].name.to_string();
    assert_eq!(
        build_of(&recipes).shell.render(&name_of).env["C_INCLUDE_PATH"],
        "own:b/include:d/include:e/include:c/include"
    );
}

#[test]
fn only_ninjas_phases_go_on_among_their_leftovers() {
    for (arguments, resumable) in [
        ("", &["ninja"][..]),
        ("build = 'cmake'", &["build"]),
        ("build = 'meson'", &["build"]),
        ("build = 'configure'", &[]),
        ("build = 'make'", &[]),
        ("build = 'python'", &[]),
        ("phases = {'build': 'make'}", &[]),
        ("build = 'cmake', phases = {'build': 'make'}", &[]),
    ] {
        let recipes = evaluated(&format!("make('a', {arguments})")).unwrap();
        let phases = build_of(&recipes).phases.iter().filter(|it| it.resumable);
        let names = Vec::from_iter(phases.map(|phase| phase.name.as_str()));
        assert_eq!(names, resumable, "{arguments}");
    }
}

#[test]
fn a_wrong_argument_gets_what_to_write() {
    for (argument, cause) in [
        ("source = 'fmt'", "source(\"PATH\")"),
        (
            "build = 'autotools'",
            "cmake, meson, configure, make, python",
        ),
        ("args = '--static'", "`args` takes a list"),
        ("deps = ['zlib']", "not of names"),
        ("patches = ['fix.patch']", "source(\"fix.patch\")"),
        ("phases = {'post_install': ''}", "before_ or after_"),
    ] {
        let error = evaluated(&format!("make('a', {argument})")).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn every_release_can_be_planned_and_every_patch_is_used_and_gives_its_reason() {
    let mut used = Vec::new();
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("recipes");
    let inside = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten();
    for release in inside(&top.join("releases")).filter(|entry| entry.path().is_dir()) {
        let mut options = Options {
            gfx: Some("gfx90a".parse().unwrap()),
            ..Options::default()
        };
        let name = release.file_name().into_string().unwrap();
        options.set.insert("rocm".into(), name);
        let recipes = evaluate(&Origin::BuiltIn, &options).unwrap();
        let all = Vec::from_iter(recipes.packages.values().copied());
        recipes.graph.admit(&all).unwrap();
        let needed = recipes.graph.in_order(&all).into_iter();
        used.extend(needed.map(|drv| recipes.graph[drv].name.to_string()));
    }
    let components = inside(&top.join("components"));
    let patches = Vec::from_iter(components.flat_map(|it| inside(&it.path().join("patches"))));
    assert!(patches.len() > 10);
    for patch in patches {
        let name = patch.file_name().into_string().unwrap();
        let text = std::fs::read_to_string(patch.path()).unwrap();
        let head = text.split("\n--- ").next().unwrap();
        assert!(
            used.contains(&name) && head.contains("\nUpstream: "),
            "{name}"
        );
    }
}

#[test]
fn a_package_asks_for_disk_only_if_it_is_told_to() {
    let disk = |body| build_of(&evaluated(body).unwrap()).resources.disk;
    assert_eq!(disk("make('a')"), None);
    assert_eq!(disk("make('a', disk = '3 GiB')"), Some(3 << 30));
}
