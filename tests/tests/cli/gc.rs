use std::process::Stdio;

use rstore_tests::{Site, wait_until};
use serde_json::{Value, json};

use crate::SAY;

pub fn removed(report: &Value) -> Vec<&str> {
    let paths = report["removed"].as_array().unwrap().iter();
    let mut names: Vec<&str> = paths
        .map(|path| path.as_str().unwrap().rsplit('-').next().unwrap())
        .collect();
    names.sort_unstable();
    names
}

pub fn three_generations() -> Site {
    let site = Site::new(SAY);
    for word in ["one", "two", "three"] {
        site.rstore(&format!("profile install .#say --set word={word}"))
            .ok();
    }
    site
}

pub fn retires(site: &Site, flags: &str) -> Value {
    site.rstore(&format!("gc --dry-run --json {flags}")).json()["retired"].take()
}

#[test]
fn frees_what_the_dry_run_said_which_wrote_nothing() {
    let site = three_generations();
    let listing = || site.sh("find s -printf '%p %T@\n' | sort").ok().stdout;
    let blocks = || {
        site.sh("du -sB1 --exclude 'index.*' s | cut -f1")
            .ok()
            .stdout
            .trim()
            .parse::<u64>()
            .unwrap()
    };
    let (before, used) = (listing(), blocks());
    let plan = site.rstore("gc --keep 1 --dry-run --json").json();
    assert_eq!(listing(), before);
    let done = site.rstore("gc --keep 1 --json").json();
    assert_eq!(
        removed(&done),
        ["profile", "profile", "recipes", "recipes", "say", "say"]
    );
    assert_eq!(
        [&done["removed"], &done["freed"]],
        [&plan["removed"], &plan["freed"]]
    );
    assert_eq!(done["freed"], json!(used - blocks()));
    site.rstore("verify").ok();
    site.rstore("profile switch 1")
        .exits(2)
        .says("retired generation 1");
    site.rstore("profile install .#say --reset")
        .ok()
        .says("built say")
        .says("generation 4");
}

#[test]
fn the_flags_choose_generations_but_never_the_current_one() {
    let site = three_generations();
    site.rstore("profile switch 1").ok();
    assert_eq!(retires(&site, ""), json!([]));
    assert_eq!(retires(&site, "--keep 2"), json!(["default/2"]));
    assert_eq!(retires(&site, "--older-than 30d"), json!([]));
    assert_eq!(retires(&site, "--max-size 200G"), json!([]));
    assert_eq!(retires(&site, "--max-size 1"), json!(["default/2"]));
    for flags in ["--keep 0", "--older-than 0s", "--max-size 1 --keep 1"] {
        assert_eq!(retires(&site, flags), json!(["default/2", "default/3"]));
    }
    site.write("s/config.toml", "grace = '1h'");
    assert_eq!(retires(&site, "--keep 1"), json!([]));
}

#[test]
fn links_pins_and_build_inputs_keep_things_and_say_so() {
    let site = Site::new(SAY);
    site.rstore("build .#user .#other").ok();
    site.rstore("pin .#other").ok();
    site.sh("rm result-2").ok();
    assert_eq!(site.rstore("gc --json").json()["removed"], json!([]));
    site.rstore("gc --why .#say").says("/result: user -> say");
    site.rstore("gc --why .#other").says("pin other");
    site.rstore("unpin .#other").ok();
    site.rstore("unpin .#other").exits(2);
    assert_eq!(removed(&site.rstore("gc --json").json()), ["other"]);
    assert!(site.sh("ls s/logs/other").ok().stdout.is_empty());
    assert_eq!(
        removed(&site.rstore("gc --build-inputs --json").json()),
        ["tools"]
    );
    assert_eq!(
        site.rstore("build .#user --json").json()["built"],
        json!([])
    );
}

#[test]
fn a_new_gpu_leaves_a_collected_input_alone_if_its_checks_ignore_gfx() {
    for (ignore, check, built) in [("True", "-z", json!([])), ("False", "-n", json!(["stage"]))] {
        let site = Site::new(&format!(
            r#"
            stage = make("stage", "echo > $out/f", gfx = options.gfx, checks_ignore_gfx = {ignore},
                         checks = {{"sees": 'test {check} "$gfx"'}})
            return {{"app": make("app", "cat %s/f > $out/g" % stage, gfx = options.gfx)}}
            "#
        ));
        site.sh("rstore build .#app && rstore gc --build-inputs")
            .ok();
        let report = site.rstore("build .#app --gfx gfx1100 --json").json();
        assert_eq!(report["built"], built);
    }
}

#[test]
fn a_link_that_cannot_be_read_keeps_its_object() {
    let site = Site::new(SAY);
    let script = "mkdir home; (cd home; rstore build ..#say >&2); chmod 0 home; rstore gc --json; chmod 755 home";
    assert_eq!(site.sh(script).json()["removed"], json!([]));
}

#[test]
fn a_lease_or_a_running_program_spares_a_generation() {
    let site = three_generations();
    site.rstore("lease --for 0s --generation 2").ok();
    assert_eq!(
        retires(&site, "--keep 1"),
        json!(["default/1", "default/2"])
    );
    site.rstore("lease --for 7d --generation 2").ok();
    site.rstore("profile switch 1").ok();
    let mut running = site.command("run -- sh -c");
    let mut running = running
        .arg("touch up; read line")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("it runs", || site.path("up").exists());
    site.rstore("profile switch 3").ok();
    assert_eq!(retires(&site, "--keep 1"), json!([]));
    running.wait().unwrap();
    assert_eq!(retires(&site, "--keep 1"), json!(["default/1"]));
}

#[test]
fn a_lease_outlasts_a_job_that_slurm_hides() {
    let site = three_generations();
    let script = "PATH=$PWD:$PATH; say() { printf '#!/bin/sh\necho %s' \"$2\" > $1; chmod +x $1; }
                  say scontrol 'PrivateData = accounts,jobs'; say squeue RUNNING; rstore lease --job 42 --generation 1
                  say squeue; rstore gc --keep 1; rstore profile switch 1";
    site.sh(script).ok().says("may hide the job");
}

#[test]
fn a_jobs_lease_ends_only_when_slurm_says_so() {
    let site = three_generations();
    site.rstore("lease --job 42 --generation 1").ok();
    site.rstore("lease --job 4x2").exits(2);
    for (answer, held) in [
        ("echo RUNNING", true),
        ("echo Unable to contact slurm controller >&2; exit 1", true),
        ("echo Invalid job id specified >&2; exit 1", false),
        ("true", false),
    ] {
        let script = format!(
            "echo '#!/bin/sh\n{answer}' > squeue; chmod +x squeue; PATH=$PWD:$PATH rstore roots"
        );
        assert_eq!(
            site.sh(&script).ok().stdout.contains("job 42"),
            held,
            "{answer}"
        );
    }
}

#[test]
fn du_says_what_each_generation_alone_keeps() {
    let site = three_generations();
    let usage = site.rstore("du --json").json();
    let profile = &usage["profiles"][0];
    assert_eq!(profile["alone"], usage["size"]);
    let sizes = ["size", "alone"].map(|key| profile["generations"][0][key].as_u64().unwrap());
    assert!(
        sizes[0] > 500_000 && (1..1000).contains(&sizes[1]),
        "{sizes:?}"
    );
}

#[test]
fn collecting_beside_a_paused_build_loses_nothing() {
    let site = Site::new(
        r#"
        lib = make("lib", "echo kept > $out/f")
        return {"a": make("a", f"touch paused; until test -e go; do sleep 0.01; done; cp {lib}/f $out")}
        "#,
    );
    let mut build = site
        .command("build .#a")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the build pauses", || {
        site.sh("test -e s/work/*-a/build/paused").status == Some(0)
    });
    let report = site
        .rstore("gc --build-inputs --older-than 0s --json")
        .json();
    assert_eq!([&report["removed"], &report["litter"]], [&json!([]); 2]);
    site.sh("cd s/work/*-a/build; touch go").ok();
    assert!(build.wait().unwrap().success());
    assert_eq!(site.read("result/f"), "kept\n");
}

#[test]
fn an_unfinished_build_is_kept_until_it_is_stale() {
    let site = Site::new(r#"return {"a": make("a", "ls %s; false" % make("lib", "true"))}"#);
    site.rstore("build .#a").exits(1);
    let report = site.rstore("gc --json").json();
    assert_eq!([&report["removed"], &report["litter"]], [&json!([]); 2]);
    site.sh("touch -d '8 days ago' s/roots/unfinished/* s/logs/a/*")
        .ok();
    assert_eq!(removed(&site.rstore("gc --json").json()), ["lib", "tools"]);
    assert_eq!(site.sh("find s/work s/logs/* -mindepth 1").ok().stdout, "");
}

#[test]
fn works_on_a_disk_with_no_room_and_no_inodes() {
    let site = Site::new(SAY);
    let ran = site.sh(
        "mkdir s; unshare -Urm bash -ec 'mount -t tmpfs -o size=8m,nr_inodes=200 none s
         rstore build .#say --no-link; cat /dev/zero > s/fill || true; touch s/fill{1..200} || true
         rstore gc; ls s/store | wc -l'",
    );
    assert!(ran.ok().says("No space left").stdout.ends_with("\n0\n"));
}

#[test]
fn a_build_whose_check_failed_is_kept() {
    let site = Site::new(
        r#"return {"a": make("a", "ls %s" % make("lib", "true"), checks = {"c": "false"})}"#,
    );
    site.rstore("build .#a").exits(1);
    assert_eq!(site.rstore("gc --json").json()["removed"], json!([]));
}

#[test]
fn a_folder_of_other_peoples_files_does_not_become_a_store() {
    let site = Site::default();
    site.write("s/downloads/data.tar", "precious");
    let ran = site.rstore("add s/downloads/data.tar");
    ran.exits(2).says("downloads is already there");
    assert_eq!(site.read("s/downloads/data.tar"), "precious");
}

#[test]
fn a_program_is_seen_where_the_store_is_reached_through_a_link() {
    let site = Site::new(SAY);
    let script =
        "rstore build .#other >&2; mv s real; ln -s real s; cd result; rm ~/result; sleep 60 &
                  cd; rstore gc --json; kill $!";
    assert_eq!(site.sh(script).json()["removed"], json!([]));
}

#[test]
fn a_lease_finds_the_loaded_modules_store_and_needs_a_live_job() {
    let site = three_generations();
    let loaded = "eval \"$(rstore env)\"; unset RSTORE_ROOT";
    site.sh(&format!("{loaded}; rstore lease --for 1h")).ok();
    site.rstore("roots").ok().says("lease");
    let no_jobs = "echo '#!/bin/sh' > squeue; chmod +x squeue; PATH=$PWD:$PATH";
    site.sh(&format!("{no_jobs} rstore lease --job 9"))
        .exits(2)
        .says("no job 9");
}

#[test]
fn a_folder_of_other_things_is_not_taken_for_an_empty_store() {
    let site = three_generations();
    for command in ["gc --dry-run", "du", "verify"] {
        site.rstore(&format!("{command} --store s/store"))
            .exits(2)
            .says("is not a store");
    }
}
