use rstore_tests::Site;

#[test]
fn names_each_damaged_file_and_repairs_from_the_recipe() {
    let site =
        Site::new(r#"return {"a": make("a", "cd $out; for f in a b c; do echo $f > $f; done")}"#);
    site.rstore("build .#a").ok();
    site.sh("cd result/; chmod -R u+w .; echo x > a; rm b; chmod +x c; touch d")
        .ok();
    assert_seen!(site, site.rstore("verify").exits(1));
    site.rstore("verify --repair").exits(1);
    site.rstore("verify --repair .#a").ok();
    assert_eq!(site.read("result/a"), "a\n");
}

#[test]
fn a_damaged_index_is_made_again() {
    let site = Site::new(r#"return {"a": make("a", "echo %s > $out/f" % options.word)}"#);
    site.rstore("build .#a").ok();
    site.write("s/index.sqlite", "not a database at all, by any measure");
    site.rstore("build .#a --set word=two").ok();
    site.sh("rm s/index.sqlite; echo two > f; test $(rstore add f | xargs stat -c %h) = 2; rstore verify").ok();
    // WAL, which needs one host, would make these 2.
    assert_eq!(
        std::fs::read(site.path("s/index.sqlite")).unwrap()[18..20],
        [1, 1]
    );
}

#[test]
fn a_reference_that_is_gone_is_damage() {
    let site = Site::new(crate::SAY);
    site.sh("rstore build .#user; chmod -R u+w s/store; rm -r s/store/*-say")
        .ok();
    site.rstore("verify").exits(1).says("-say: missing");
}

#[test]
fn a_newer_or_moved_store_is_refused() {
    let site = Site::default();
    site.rstore("verify").ok();
    site.sh("cp -r s moved; sed -i 's/version = 1/version = 2/' s/format")
        .ok();
    site.rstore("verify").exits(1).says("format version 2");
    site.rstore("verify --store moved")
        .exits(1)
        .says("was made at");
}

#[test]
fn damaged_records_are_named_and_forgotten() {
    let site = Site::new(r#"return {"a": make("a", "true")}"#);
    site.sh(
        "rstore build .#a; truncate -s0 s/provenance/*/* s/realisations/*/* s/records/builds/*",
    )
    .ok();
    site.rstore("verify").exits(1).says("records damaged: 3");
    site.sh("rstore verify --repair; rstore build .#a; rstore gc; rstore verify")
        .ok();
}

#[test]
fn what_a_repair_made_differently_cannot_be_used_unchecked() {
    let site = Site::new(
        r#"return {"a": make("a", "head -c9 /dev/urandom > $out/f", checks = {"c": "true"})}"#,
    );
    site.sh("rstore build .#a; chmod u+w result/f; echo > result/f")
        .ok();
    site.rstore("verify --repair .#a").exits(1);
    let install =
        site.sh("rstore profile install $(ls -d $PWD/s/store/*-a | grep -v $(readlink result))");
    install.exits(1).says("has not passed its checks");
}

#[test]
fn verifying_needs_no_cache_or_key() {
    let site = Site::new(crate::SAY);
    site.rstore("build .#say").ok();
    site.write(
        "s/config.toml",
        "caches = ['/nowhere']\ntrust = ['missing.public']",
    );
    site.rstore("verify .#say").ok().says("none is damaged");
}
