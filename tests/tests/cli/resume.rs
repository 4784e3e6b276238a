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
    let site = Site::new(&phases(&format!(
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
