use std::process::Stdio;

use rstore_tests::{Site, wait_until};
use serde_json::json;

fn phases(last: &str) -> String {
    format!(
        r#"return {{"a": make("a", phases = {{
            "first": "echo ran | tee -a count; echo first > $out/log",
            "last": "echo last >> $out/log; {last}; cp count $out",
        }})}}"#
    )
}

/// As a phase that runs Ninja says of itself.
fn resumable(last: &str) -> String {
    let recipe = phases(&format!("{last}; echo last >> $out/log"));
    let recipe = recipe.replacen("echo last >> $out/log; ", "", 1);
    recipe.replace("phases =", "resumable = ['last'], phases =")
}

fn kill_when_waiting(site: &Site, arguments: &str) {
    let mut building = site
        .command(arguments)
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the phase waits", || {
        !site.sh("find . -name waiting").stdout.is_empty()
    });
    building.kill().unwrap();
    building.wait().unwrap();
}

#[test]
fn a_phase_runs_again_on_what_it_first_found() {
    let site = Site::new(&phases(
        "echo half >> count; mkdir -p new/er; chmod 0 new; touch /tmp/t; false",
    ));
    site.rstore("build .#a").exits(1);
    site.recipes(&phases("find . /tmp > $out/found"));
    site.rstore("build .#a --resume")
        .ok()
        .never_says("building a: first");
    assert_eq!(site.read("result/count"), "ran\n");
    assert_eq!(site.read("result/found"), ".\n./count\n/tmp\n");
    assert_eq!(
        site.rstore("info result --json").json()["marks"],
        json!(["mended"])
    );
}

#[test]
fn a_stamp_is_not_believed_once_what_it_stands_for_is_gone() {
    let site = Site::new(&resumable(
        "test -e stamp || { touch $out/installed stamp; false; }",
    ));
    site.rstore("build .#a").exits(1);
    site.rstore("build .#a").exits(1);
}

#[test]
fn hard_links_are_still_one_file_when_a_phase_runs_again() {
    let linked = |last: &str| phases(last).replace("echo first", "ln count same; echo first");
    let site = Site::new(&linked("false"));
    site.rstore("build .#a").exits(1);
    site.recipes(&linked("echo more >> same"));
    site.rstore("build .#a --resume").ok();
    assert_eq!(site.read("result/count"), "ran\nmore\n");
}

#[test]
fn half_a_file_does_not_outlast_a_kill() {
    let site = Site::new(&phases(
        "test -e table || (echo half > table; touch waiting; sleep 600)",
    ));
    kill_when_waiting(&site, "build .#a");
    site.sh("rm s/work/*/build/waiting; rstore shell .#a -c 'touch note'")
        .ok();
    // It waits only if the table is gone.
    kill_when_waiting(&site, "build .#a");
    site.sh("ls s/work/*/build/note; grep -c 'phase first' s/logs/a/*")
        .ok()
        .says("note\n1\n");
}

#[test]
fn a_resumable_phase_keeps_its_leftovers_unless_it_has_changed_or_one_is_lost() {
    let last = "echo >> tries; touch object; test $(wc -l < tries) = 2";
    let site = Site::new(&resumable(last));
    site.rstore("build .#a").exits(1);
    site.sh("rm s/work/*/build/object; rstore build .#a")
        .exits(1);
    site.recipes(&resumable(&format!(": edited; {last}")));
    site.rstore("build .#a --resume")
        .exits(1)
        .never_says("building a: first");
    site.rstore("build .#a")
        .ok()
        .never_says("building a: first");
}

#[test]
fn the_loss_of_what_a_finished_phase_made_starts_the_build_again() {
    for (recipe, lost) in [
        (phases as fn(&str) -> String, "count"),
        (resumable, "count"),
        (phases, "log"),
    ] {
        let site = Site::new(&recipe("false"));
        site.rstore("build .#a --build-dir scratch").exits(1);
        site.sh(&format!(
            "find scratch -type f '(' -name {lost} -o -path '*/copies/*' ')' -delete"
        ))
        .ok();
        site.recipes(&recipe("true"));
        let ran = site.rstore("build .#a --build-dir scratch --resume").ok();
        ran.says(&format!("{lost} has changed or gone"))
            .says("building a: first");
        assert_eq!(site.read("result/log"), "first\nlast\n");
    }
}

#[test]
fn edits_by_hand_are_never_dropped_in_silence_and_a_look_is_no_edit() {
    let site = Site::new(&resumable("test -e once || { touch once; false; }"));
    site.rstore("build .#a").exits(1);
    site.sh("rstore shell .#a -c 'cat count'; rstore build .#a")
        .ok();
    assert_eq!(site.rstore("info result --json").json()["marks"], json!([]));

    site.rstore("build .#a --fresh").exits(1);
    site.recipes(&phases("false"));
    site.sh("rstore shell .#a --resume -c 'touch mine'; rm s/work/*/after-1/out/log")
        .ok();
    site.rstore("build .#a").exits(1).says("--fresh");
    site.sh("ls s/work/*/build/mine").ok();
}

#[test]
fn the_work_of_another_host_is_taken_only_once_it_is_silent() {
    let site = Site::new(&resumable(
        "test -e waiting || { touch waiting; sleep 600; }",
    ));
    kill_when_waiting(&site, "build .#a");
    site.sh("cd s/work; mv * $(ls | cut -d- -f1)-0123456789.1.0-a")
        .ok();
    site.sh("(while echo $RANDOM > s/work/*-0123456789.1.0-a/owner; do sleep 0.1; done) > /dev/null 2>&1 &
             trap 'kill $!' EXIT; rstore shell .#a -c 'test ! -e waiting'").ok();
    site.rstore("build .#a")
        .ok()
        .says("going on from the phase `last`");
    assert_eq!(site.sh("ls -A s/work").stdout, "");
}

#[test]
fn a_mended_phase_goes_on_from_where_it_failed() {
    let site = Site::new(&phases("false"));
    site.rstore("build .#a").exits(1);
    site.recipes(&phases("true"));
    let ran = site.rstore("build .#a --resume").ok();
    ran.never_says("building a: first");
    assert_eq!(site.read("result/count"), "ran\n");
    assert_eq!(site.read("result/log"), "first\nlast\n");
    let info = site.rstore("info result --json").json();
    assert_eq!(info["provenance"][0]["resumed"], json!(true));
    site.rstore("log .#a").ok().says("==> phase first\nran");
    site.rstore("roots").ok().never_says("build");
}

#[test]
fn a_forgotten_resume_is_pointed_out() {
    let site = Site::new(&phases("false"));
    site.rstore("build .#a").exits(1);
    site.recipes(&phases("true"));
    let advice = "with --resume, an earlier build would go on from the phase `last`";
    site.rstore("shell .#a -c true").ok().says(advice);
    let ran = site.rstore("build .#a").ok();
    ran.says(advice).says("building a: first");
}

#[test]
fn a_shell_can_resume_to_try_a_mended_phase() {
    let site = Site::new(&phases("false"));
    site.rstore("build .#a").exits(1);
    site.recipes(&phases("true"));
    site.rstore("shell .#a --resume -c ls").ok().says("count");
    let ran = site.rstore("build .#a").ok();
    ran.never_says("building a: first");
}

#[test]
fn a_changed_finished_phase_starts_afresh() {
    let site = Site::new(&phases("false"));
    site.rstore("build .#a").exits(1);
    site.recipes(&phases("true").replace("echo ran", "echo anew"));
    site.rstore("build .#a --resume").ok().says("afresh");
    assert_eq!(site.read("result/count"), "anew\n");
}

#[test]
fn a_running_build_keeps_its_work_and_is_named_as_the_reason() {
    let site = Site::new(&phases("touch waiting; sleep 600"));
    let mut build = site.command("build .#a");
    let mut building = build.stderr(Stdio::null()).spawn().unwrap();
    let waiting = || site.sh("find s/work -name waiting").stdout;
    wait_until("the phase sleeps", || !waiting().is_empty());
    let before = waiting();
    site.recipes(&phases("true"));
    let (ran, after) = (site.rstore("build .#a --resume"), waiting());
    building.kill().unwrap();
    building.wait().unwrap();
    ran.ok().says("still running").never_says("has changed");
    assert_eq!(after, before);
}

#[test]
fn fresh_discards_the_work_and_a_shell_can_mend_it() {
    let site = Site::new(&phases("test -e mended"));
    let mend = || rstore_tests::run(site.command("shell .#a -c").arg("touch mended")).ok();
    site.rstore("build .#a").exits(1);
    mend();
    site.rstore("build .#a --fresh").exits(1);
    mend();
    site.rstore("build .#a").ok();
}

fn sleepers(seconds: &str) -> usize {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let lines = processes.filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok());
    let wanted = format!("sleep\0{seconds}\0");
    lines
        .filter(|line| line.ends_with(wanted.as_bytes()))
        .count()
}

#[test]
fn kill_9_leaves_no_process_and_the_same_command_goes_on() {
    let seconds = format!("1000.{}", std::process::id());
    let site = Site::new(&resumable(&format!(
        "if mkdir once; then setsid sleep {seconds} & env sleep {seconds}; fi"
    )));
    let mut build = site.command("build .#a --build-dir scratch");
    let mut building = build.stderr(Stdio::null()).spawn().unwrap();
    wait_until("the phase sleeps", || sleepers(&seconds) == 2);
    building.kill().unwrap();
    building.wait().unwrap();
    wait_until("the sandbox is gone", || sleepers(&seconds) == 0);

    let ran = site.rstore("build .#a --build-dir scratch").ok();
    ran.says("going on from the phase `last`");
    assert_eq!(site.read("result/count"), "ran\n");
    assert_eq!(site.read("result/log"), "first\nlast\n");
    site.rstore("info result").ok().says("in at least");
}

#[test]
fn in_a_shared_store_a_signal_opens_the_work_to_colleagues() {
    let site = Site::new(r#"return {"a": make("a", "mkdir -m 700 closed; sleep 600")}"#);
    site.sh("mkdir s; echo \"group = '$(id -g)'\" > s/config.toml")
        .ok();
    let mut building = site
        .command("build .#a")
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mode = || site.sh("stat -c %a s/work/*-a/build/closed").stdout;
    wait_until("the phase sleeps", || mode() == "700\n");
    site.sh(&format!("kill {}", building.id())).ok();
    assert_eq!(building.wait().unwrap().code(), Some(1));
    assert_eq!(mode(), "770\n");
}

#[test]
fn a_build_folder_that_others_can_enter_is_refused() {
    let site = Site::new(&phases("false"));
    site.rstore("build .#a --build-dir scratch").exits(1);
    site.sh("chmod 777 scratch/*; rstore build .#a --build-dir scratch")
        .exits(1)
        .says("others cannot enter");
}
