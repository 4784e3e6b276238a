//! A user's store `s` on top of the site's store `site`.

use rstore_tests::Site;
use serde_json::json;

const RECIPES: &str = r##"
    data = make("data", "seq 200000 > $out/large; echo %s > $out/word" % options.word)
    sdk = make("sdk", f"mkdir $out/bin; printf '#!/bin/sh\\ncat {data}/word' > $out/bin/sdk; chmod +x $out/bin/sdk")
    mine = make("mine", f"{sdk}/bin/sdk > $out/built-with; mkdir $out/bin; printf '#!/bin/sh\\n{sdk}/bin/sdk' > $out/bin/mine; chmod +x $out/bin/mine")
    return {"sdk": sdk, "mine": mine}
"##;

fn site_and_user() -> Site {
    let site = Site::new(RECIPES);
    site.rstore("profile install .#sdk --store site").ok();
    site.rstore("upstream use site").ok();
    site
}

/// With the site's store mounted read-only, so that no lease can be taken.
fn unleased(script: &str) -> String {
    format!("unshare -Urm bash -ec 'mount --bind -o ro site site; {script}'")
}

const SITE_MOVES_ON: &str =
    "rstore profile install .#sdk --set word=two --store site; rstore gc --keep 1 --store site";

#[test]
fn a_user_builds_on_the_sites_objects_and_copies_none() {
    for prepare in [
        "true",
        "rstore upstream prepare --store site; test -d site/logical/*-sdk",
    ] {
        let site = site_and_user();
        site.sh(prepare).ok();
        let plan = site.rstore("build .#mine --dry-run").ok();
        plan.says("mine").never_says("build  sdk");
        assert_eq!(
            site.sh("find s/store site/roots/leases -mindepth 1").stdout,
            ""
        );
        let built = site.sh(&unleased("rstore build .#mine --json")).json();
        assert_eq!(built["built"], json!(["mine"]));
        site.sh("test $(result/bin/mine) = one -a $(cat result/built-with) = one
                 rstore profile install .#mine .#sdk; test $(rstore run mine) = $(rstore run sdk)
                 rstore verify; rstore why .#mine data; rstore info s/profiles/default/bin/sdk
                 test -z \"$(find s -name large -type f; ls -A s/logical)\"
                 test $(rstore build .#mine --no-link --store alone | xargs basename) = $(basename $(readlink result))")
            .ok();
    }
}

#[test]
fn the_site_keeps_what_a_user_borrows_for_just_as_long() {
    for let_go in ["rm result; rstore gc", "chmod -R u+w s; rm -r s"] {
        let site = site_and_user();
        site.sh(&format!(
            "rstore build .#mine; {SITE_MOVES_ON}; rstore gc; test $(result/bin/mine) = one"
        ))
        .ok();
        site.rstore("roots --store site")
            .ok()
            .says("borrower")
            .says("sdk for /");
        site.sh(let_go).ok();
        site.rstore("gc --store site")
            .ok()
            .says("-sdk")
            .says("-data");
    }
}

#[test]
fn what_the_site_took_without_a_lease_is_named_and_built_again() {
    let site = site_and_user();
    site.sh(&unleased("rstore build .#mine"))
        .ok()
        .says("no lease can be written");
    site.sh(&unleased("rstore upstream")).ok().says("unleased");
    site.sh(SITE_MOVES_ON).ok();
    site.rstore("upstream").exits(1).says("lost");
    site.rstore("verify").exits(1).says("-sdk");
    site.sh("rstore build .#mine; test $(result/bin/mine) = one; rstore verify; rstore upstream")
        .ok();
}

#[test]
fn borrowed_objects_can_be_pushed_and_copied() {
    let site = site_and_user();
    site.sh("rstore build .#mine; rstore key generate k; rstore push .#mine --to cache --key k.secret
             rstore upstream copy; test -z \"$(ls site/roots/leases)\"; rm s/config.toml; mv site gone
             test $(result/bin/mine) = one; rstore verify
             test $($(rstore pull $(basename $(readlink result)) --from cache --trust k.public --store far)/bin/mine) = one")
        .ok();
    assert_eq!(
        site.rstore("build .#mine --json").json()["built"],
        json!([])
    );
}

#[test]
fn naming_an_upstream_keeps_the_other_settings_and_refuses_what_is_no_other_store() {
    let site = Site::new(RECIPES);
    site.sh(r"rstore add tools --store site; mkdir s; umask 077; printf '\357\273\277[slurm]\r\naccount = \047a\047' > s/config.toml").ok();
    site.rstore("upstream use typo")
        .exits(2)
        .says("typo is not a store");
    assert!(!site.path("typo").exists());
    site.rstore("upstream use s")
        .exits(2)
        .says("its own upstream");
    site.sh(
        "rstore upstream use site; rstore upstream use site; test $(stat -c %a s/config.toml) = 600
             grep account s/config.toml; test -L $(rstore add tools)",
    )
    .ok();
}
