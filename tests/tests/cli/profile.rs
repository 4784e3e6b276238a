use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use rstore_tests::{Site, tool};
use serde_json::json;

use crate::SAY;

#[test]
fn install_replace_remove_and_step_back() {
    let site = Site::new(SAY);
    let word = || site.read("s/profiles/p/share/word");
    site.rstore("profile install .#say .#other -p p").ok();
    site.rstore("profile install .#say -p p --set word=two")
        .ok();
    assert_eq!(word(), "two\n");
    site.rstore("profile remove other -p p").ok();
    assert!(!site.path("s/profiles/p/share/other").exists());
    site.rstore("profile rollback -p p").ok();
    site.rstore("profile rollback -p p").ok();
    assert_eq!(word(), "one\n");
    site.rstore("profile rollback -p p")
        .exits(2)
        .says("nothing before 1");
    site.rstore("profile switch 9 -p p").exits(2);
    site.rstore("profile remove absent -p p").exits(2);

    let history = site.rstore("profile history -p p --json").json();
    assert_eq!(history["current"], json!(1));
    let second = &history["generations"][1];
    assert_eq!(
        second["command"],
        json!("rstore profile install .#say -p p --set word=two")
    );
    assert_eq!(second["members"][1]["gfx"], json!(["gfx90a"]));
    let diff = site.rstore("profile diff 1 2 -p p").ok();
    diff.says("- say  1.0  gfx90a")
        .says("+ say")
        .never_says("  other");
}

#[test]
fn a_generation_shares_unchanged_links_and_outlives_the_one_before() {
    let site = Site::new(SAY);
    let first = site.rstore("profile install .#say .#other").path();
    let second = site.rstore("profile install .#say --set word=two").path();
    let is_shared = |name| {
        let inode = |tree: &Path| tree.join(name).symlink_metadata().unwrap().ino();
        inode(&first) == inode(&second)
    };
    assert!(is_shared("share/other"));
    assert!(!is_shared("share/word"));
    assert_eq!(site.read(first.join("share/word")), "one\n");

    site.rstore("gc --keep 1").ok();
    assert!(!first.exists());
    assert_eq!(site.read(second.join("share/word")), "two\n");
    site.rstore("verify").ok();
}

#[test]
fn installing_the_same_again_makes_no_generation() {
    let site = Site::new(SAY);
    site.rstore("profile install .#say").ok();
    site.rstore("profile install .#say")
        .ok()
        .says("generation 1");
}

#[test]
fn a_clash_or_two_builds_names_both_and_changes_nothing() {
    let site = Site::new(SAY);
    let before = site.rstore("profile install .#say --set word=two").path();
    let clash = site.rstore("profile install .#rival").exits(1);
    clash
        .says("-rival and")
        .says("-say offer different files at share/word");
    let mixed = site.rstore("profile install .#user --reset").exits(1);
    mixed.says("-say for say").says("-say for user");
    assert_eq!(
        site.path("s/profiles/default").canonicalize().unwrap(),
        before
    );
    // The same bytes are no clash.
    site.rstore("profile install .#say .#rival .#user --reset")
        .ok();
}

#[test]
fn env_and_run_activate_the_generation_itself() {
    let site = Site::new(SAY);
    let prefix = site
        .rstore("profile install .#say")
        .path()
        .display()
        .to_string();
    let report =
        "say; printenv ROCM_PATH; printenv PATH; printenv CMAKE_PREFIX_PATH; printenv MANPATH";
    let expected =
        format!("one\n{prefix}\n{prefix}/bin:/usr/bin:/bin\n{prefix}\n{prefix}/share/man:\n");
    let tcsh = tool("/usr/bin/tcsh", "tcsh");
    for script in [
        format!("set -u; eval \"$(rstore env)\"; {report}"),
        format!("rstore run -- sh -c '{report}'"),
        format!("rstore env --shell csh > lines; {tcsh} -fc 'eval \"`cat lines`\"; {report}'"),
    ] {
        assert_eq!(site.sh(&script).ok().stdout, expected, "{script}");
    }
    site.sh("rstore run -- sh -c 'exit 7'").exits(7);
    site.rstore("env -p absent")
        .exits(2)
        .says("no profile absent");
}

#[test]
fn a_reader_never_sees_a_missing_or_mixed_tree() {
    let site = Site::new(SAY);
    let one = site.rstore("profile install .#say").path();
    let two = site
        .rstore("profile install .#say .#other --set word=two")
        .path();
    let done = AtomicBool::new(false);
    let seen = std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut seen = std::collections::BTreeSet::new();
            while !done.load(Ordering::Relaxed) {
                let tree = site.path("s/profiles/default").canonicalize().unwrap();
                let has_other = tree.join("share/other").exists();
                seen.insert((site.read(tree.join("share/word")), has_other, tree));
                assert_eq!(site.read("s/profiles/default/share/word").len(), 4);
                std::thread::yield_now();
            }
            seen
        });
        let switches =
            site.sh("for i in {1..500}; do rstore profile switch 1; rstore profile switch 2; done");
        done.store(true, Ordering::Relaxed);
        switches.ok();
        reader.join().unwrap()
    });
    assert_eq!(
        seen,
        [("one\n".into(), false, one), ("two\n".into(), true, two)].into()
    );
}

#[test]
fn a_profile_gives_back_recipes_that_build_it_again() {
    let site = Site::new(
        r#"
        fix = source("../fix.patch")
        return {"a": make("a", f"cat {fix} > $out/a; echo %s >> $out/a" % options.word)}
        "#,
    );
    site.write("fix.patch", "the patch\n");
    site.sh("mkdir own; cp -a tools rstore.star own").ok();
    site.rstore("profile install own#a --set word=two").ok();
    let member = site.rstore("profile list --json").json()["members"][0].clone();
    site.sh("rm -r own fix.patch rstore.star; rstore gc --build-inputs")
        .ok();

    site.rstore("init again --from-profile default")
        .ok()
        .says("again#a");
    let built = site.rstore("build again#a --store other --json").json();
    assert_eq!(built["outputs"][0]["drv"], member["drv"]);
    assert_eq!(site.read("result/a"), "the patch\ntwo\n");
    let log = format!("log {}", member["object"].as_str().unwrap());
    site.rstore(&log).ok().says("phase install");
}

#[test]
fn those_recipes_hold_the_built_in_ones_as_they_were() {
    let site = Site::new(r#"return {"a": make("a", f"echo {GCC_TRIPLE} > $out/a")}"#);
    let text = site.read("rstore.star");
    site.write(
        "rstore.star",
        format!("load('@rocm//bootstrap.star', 'GCC_TRIPLE')\n{text}"),
    );
    site.rstore("profile install .#a").ok();
    site.rstore("init again --from-profile default").ok();
    site.sh(
        "sed -i 's/^GCC_TRIPLE = .*/GCC_TRIPLE = \"old\"/' again/rstore.frozen/rocm/bootstrap.star",
    )
    .ok();
    site.rstore("build again#a").ok();
    assert_eq!(site.read("result/a"), "old\n");
}

#[test]
fn another_packages_source_stays_out_of_the_store() {
    let site = Site::new(
        r#"return {"a": make("a", "true"), "b": make("b", "ls %s" % source("private"))}"#,
    );
    site.write("private/key", "not-for-others");
    site.rstore("profile install .#a").ok();
    site.sh("grep -r not-for-others s/store").exits(1);
    site.rstore("init again --from-profile default").ok();
    site.rstore("build again#a").ok();
    site.rstore("build again#b").exits(2).says("did not need");
}

#[test]
fn rollback_passes_over_a_generation_that_was_rolled_back() {
    let ran = Site::new(SAY).sh("install() { rstore profile install .#say --set word=$1; }
         install one; install bad; rstore profile rollback; install three; rstore profile rollback
         rstore run say > said; grep -x one said");
    ran.ok();
}

#[test]
fn rollback_undoes_switches_in_either_direction() {
    let site = crate::gc::three_generations();
    let step =
        |command: &str| site.rstore(&format!("profile {command} --json")).json()["number"].take();
    for (command, number) in [
        ("switch 1", 1),
        ("rollback", 3),
        ("switch 1", 1),
        ("switch 3", 3),
        ("switch 3", 3),
        ("rollback", 1),
        ("rollback", 2),
    ] {
        assert_eq!(step(command), json!(number), "{command}");
    }
    site.rstore("profile rollback")
        .exits(2)
        .says("nothing before 2");
}
