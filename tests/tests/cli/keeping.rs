//! What `gc` must leave: other people's files, the way back, shells and moved links.

use rstore_tests::Site;
use serde_json::json;

use crate::SAY;
use crate::gc::{removed, retires, three_generations};

#[test]
fn files_that_rstore_did_not_make_neither_go_nor_stop_anything() {
    let site = three_generations();
    site.sh(r"rstore build .#other --no-link; cd s; mkdir -p jobs work downloads compiler-cache logical
              for folder in $(find . -type d -writable); do
                mkdir $folder/mine-17
                for file in .DS_Store Thumbs.db notes-1.log mine-17/run.log; do printf '\0\377' > $folder/$file; done
              done
              for object in store/*-other; do cp -r $object $object.mine; done
              find . -name 'mine-17' -exec touch -d '1 year ago' {} +")
        .ok();
    let theirs = "find s -name .DS_Store -o -name Thumbs.db -o -name '[nr]*.log' ! -name '????????????*' -o -name '*.mine' | sort";
    let before = site.sh(theirs).ok().stdout;
    site.sh("rstore du; rstore roots; rstore status").ok();
    let report = site.rstore("gc --keep 1 --build-inputs --json").json();
    assert!(removed(&report).contains(&"other"));
    assert_eq!(site.sh(theirs).ok().stdout, before);
}

#[test]
fn a_work_directory_stays_while_another_host_shows_that_it_is_alive() {
    let site = Site::new(r#"return {"a": make("a", "ls %s; false" % make("lib", "true"))}"#);
    site.rstore("build .#a").exits(1);
    site.sh("cd s/work; idle=$(echo *-a); mv $idle ${idle%-a}-0f-a; touch ${idle%-a}-0f-a/owner")
        .ok();
    let collect = || site.rstore("gc --build-inputs --json").json();
    assert_eq!(collect()["removed"], json!([]));
    site.sh("touch -d '1 hour ago' s/work/*/owner").ok();
    assert_eq!(removed(&collect()), ["lib", "tools"]);
    assert_eq!(site.sh("ls s/work").ok().stdout, "");
}

#[test]
fn keep_counts_along_the_way_back_and_no_flag_overrules_another() {
    let site = three_generations();
    site.sh("rstore profile rollback; rstore profile install .#say --set word=four")
        .ok();
    for (flags, retired) in [
        ("--keep 2", json!(["default/1", "default/3"])),
        ("--keep 3", json!(["default/3"])),
        ("--keep 3 --max-size 1", json!(["default/3"])),
        ("--keep 1 --max-size 1G", json!([])),
        ("--older-than 1d --max-size 1", json!([])),
    ] {
        assert_eq!(retires(&site, flags), retired, "{flags}");
    }
    let usage = site.rstore("du --json").json();
    let size = |value: &serde_json::Value| value.as_u64().unwrap();
    let alone = |at: usize| size(&usage["profiles"][0]["generations"][at]["alone"]);
    let limit = size(&usage["live"]) - alone(0) - alone(2);
    let retired = retires(&site, &format!("--max-size {limit}"));
    assert_eq!(retired, json!(["default/1", "default/3"]));
}

#[test]
fn an_activated_shell_keeps_its_generation_until_it_ends() {
    for activate in [
        "eval \"$(rstore env)\"",
        "source <(rstore env | cat)",
        "eval \"$(bash -c 'rstore env; true')\"",
        "rstore env > lines; . ./lines",
    ] {
        let site = Site::new(SAY);
        site.rstore("profile install .#say").ok();
        // With its first environment, as a collector in another shell has.
        site.sh(&format!(
            "{activate}; first=$PATH; PATH=/usr/bin:/bin
             unset ROCM_PATH HIP_PATH CMAKE_PREFIX_PATH PKG_CONFIG_PATH MANPATH
             rstore profile install .#say --set word=two; rstore gc --keep 1; PATH=$first; test $(say) = one"
        ))
        .ok();
        assert_eq!(
            retires(&site, "--keep 1"),
            json!(["default/1"]),
            "{activate}"
        );
    }
}

#[test]
fn a_link_is_a_root_under_any_name_and_on_any_file_system() {
    let script = "kept() { rstore gc; test -f $1/share/word; }; gone() { rstore gc; test -z \"$(ls s/store)\"; }
                  build() { mkdir -p $1; (cd $1; rstore build $HOME#say --set word=$2); }
                  build a one; mv a b; kept b/result
                  mv b/result b/old; build b two; kept b/old; kept b/result
                  mkdir -p c/d; mv b/old c/d/older; rm -r b; kept c/d/older; rstore roots | grep link
                  rm -r c; gone
                  build a one; mv a/result a/first; build a one; rm a/result; kept a/first
                  rstore roots --drop $(rstore roots | grep link | cut -c-8); rm a/first; gone";
    for mount in ["true", "mount -t tmpfs none s"] {
        let site = Site::new(SAY);
        site.write("script", script);
        site.sh(&format!(
            "mkdir s; unshare -Urm bash -ec '{mount}; bash -ex script'"
        ))
        .ok();
    }
}

#[test]
fn only_the_toolchain_that_a_root_was_last_asked_for_with_is_kept() {
    let site = Site::new(
        r#"
        cc = make("cc", "echo %s > $out/version" % options.word)
        lib = make("lib", f"test -s {cc}/version; echo same > $out/lib")
        return {"app": make("app", f"echo {lib} > $out/app")}
        "#,
    );
    let left = |script: &str| {
        site.sh(&format!(
            "{{ {script}; }} >&2; cat s/store/*-cc/version | sort | xargs"
        ))
        .ok()
        .stdout
    };
    let each = |command: &str, words: &str| {
        format!("for word in {words}; do rstore {command} .#app --set word=$word; sleep 0.02; done")
    };
    assert_eq!(
        left(&format!("{}; rstore gc", each("build", "1 2 3"))),
        "3\n"
    );
    assert_eq!(
        left(&format!("{}; rstore gc", each("build", "4 5 4"))),
        "4\n"
    );
    assert_eq!(
        left(&format!(
            "rm result; {}; rstore gc",
            each("profile install", "6 7")
        )),
        "6 7\n"
    );
    assert_eq!(left("rstore profile rollback; rstore gc --keep 1"), "6\n");
}

#[test]
fn slurm_is_not_asked_while_builds_are_held_up() {
    let site = three_generations();
    site.rstore("lease --job 42 --generation 1").ok();
    site.copy_rstore("rstore");
    // This squeue answers only once a build has ended, which needs the collector's lock.
    site.sh("printf '#!/bin/sh\n./rstore build .#other >&2; echo RUNNING' > squeue; chmod +x squeue
             PATH=$PWD:$PATH rstore gc --keep 1; test -e result/share/other; rstore profile switch 1")
        .ok();
}

#[test]
fn why_gives_no_all_clear_for_a_name_that_is_nowhere() {
    let site = Site::new(SAY);
    site.rstore("build .#user .#other").ok();
    for name in ["other", "tools"] {
        site.rstore(&format!("why .#user {name}"))
            .exits(1)
            .says("does not need");
    }
    site.rstore("why .#user sya")
        .exits(2)
        .says("its closure holds: say, user");
    let absent = format!("why .#user {}-say", "0".repeat(32));
    site.rstore(&absent).exits(2).says("is not in the store");
}
