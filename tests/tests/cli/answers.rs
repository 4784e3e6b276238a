//! An admin's questions about what is deployed.

use rstore_tests::{Cluster, Site};
use serde_json::{Value, json};

use crate::SAY;
use crate::apply::with_patches;

/// `rocm/1` is unpatched. `rocm/2` has `fix.patch`, and is the release `stable`.
fn deployed() -> Site {
    let site = Site::new(SAY);
    site.rstore("key generate k").ok();
    for (version, patches) in [(1, &[][..]), (2, &["fix.patch"])] {
        with_patches(&site, patches);
        let file = format!(
            "[modules]\ndir = 'm'\n[profile.p]\npackages = ['sdk']\nmodule = 'rocm/{version}'
             [release.stable]\nprofile = 'p'\ncache = 'cache'\nkey = 'k.secret'"
        );
        site.write("site.toml", file);
        site.rstore("apply --socket-filter").ok();
    }
    site
}

fn each(list: &Value, key: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|it| it[key].clone())
        .collect()
}

#[test]
fn a_store_and_a_cache_say_what_they_have() {
    let site = deployed();
    let all = site.rstore("inventory --objects --json").json();
    assert_eq!(each(&all["profiles"], "generations"), json!([[1, 2]]));
    assert_eq!(each(&all["modules"], "module"), json!(["rocm/1", "rocm/2"]));
    assert_eq!(each(&all["modules"], "default"), json!([false, true]));
    let maker = site.sh("echo -n $(id -un)@$(uname -n)").ok().stdout;
    site.rstore("inventory --objects")
        .ok()
        .says(&maker)
        .says("rocm/2 (default)");
    site.rstore("cache list cache")
        .ok()
        .says("stable 2")
        .says(&maker);
    let held = site.rstore("cache list cache --json").json();
    assert_eq!(
        each(&held["objects"], "object")
            .to_string()
            .matches("-sdk")
            .count(),
        2
    );

    let found = |what: &str| site.rstore(&format!("find {what} --json")).json();
    assert_eq!(each(&found("fix")["modules"], "name"), json!(["rocm/2"]));
    assert_eq!(
        each(&found("lib@6.4")["modules"], "name"),
        json!(["rocm/1", "rocm/2"])
    );
    assert_eq!(found("lib@6.3")["modules"], json!([]));
    site.rstore("find lib").ok().says("holds lib 6.4.1");
    site.sh("rstore find $(rstore build .#sdk)")
        .ok()
        .says("rocm/2")
        .never_says("rocm/1");
    site.rstore("sbom --module rocm/1")
        .ok()
        .never_says("fix.patch");
    site.rstore("sbom --module rocm").ok().says("fix.patch");
}

#[test]
fn what_was_pulled_still_says_what_it_is_made_from_and_who_built_it() {
    let site = deployed();
    let maker = site.sh("echo -n $(id -un)@$(uname -n)").ok().stdout;
    let run = |script: &str| site.sh(&format!("from='--from cache --trust k.public'; {script}"));
    let bill =
        run("rstore sync stable --store node $from >&2; rstore sbom -p p --store node").json();
    assert_eq!(bill, site.rstore("sbom -p p").json());
    assert_eq!(
        each(&bill["components"], "name"),
        json!(["fix.patch", "lib", "sdk", "tools"])
    );
    assert!(bill.to_string().contains(&maker));

    let pull = "sdk=$(rstore pull $(rstore build .#sdk) --store bare $from)";
    let bare = run(&format!("{pull}; rstore sbom $sdk --store bare")).json();
    assert_eq!(
        each(&bare["components"], "name"),
        each(&bill["components"], "name")
    );
    run("rstore build .#sdk --store bare $from; rstore info .#sdk --store bare")
        .ok()
        .says(&format!("by {maker}, says its cache"));
}

#[test]
fn nodes_are_searched_by_what_they_are_at() {
    let site = deployed();
    let cluster = Cluster::start(&site, 2);
    cluster.configure(&site.store);
    let sync = |node: &str| {
        format!("rstore sync stable --store nodes/{node} --from cache --trust k.public >&2")
    };
    site.sh(&sync("n1")).ok();
    with_patches(&site, &[]);
    site.sh(&format!("rstore apply; {}", sync("n2"))).ok();
    let found = cluster
        .sh("rstore find fix.patch --nodes n1,n2 --json")
        .json();
    assert_eq!(each(&found["nodes"], "name"), json!(["n1"]));
    cluster
        .sh("rstore find fix.patch --nodes n1,n2 --remote-shell false")
        .exits(1)
        .says("may have it too:\nn1: ")
        .says("\nn2: ");
}

#[test]
fn a_profile_is_deleted_only_once_it_has_no_published_version() {
    let site = Site::new(SAY);
    let say = site.sh("rstore build .#say --no-link").path();
    site.sh("rstore profile install .#say -p p; rstore module -p p --dir m --version 1")
        .ok();
    site.rstore("profile delete -p p")
        .exits(2)
        .says("module retire p/1 --remove");
    site.sh("rstore module retire p/1 --remove; rstore profile delete -p p; rstore gc")
        .ok();
    assert!(!say.exists());
    assert_eq!(
        site.rstore("inventory --json").json()["profiles"],
        json!([])
    );
    site.rstore("profile delete -p p")
        .exits(2)
        .says("there is no profile p");
}
