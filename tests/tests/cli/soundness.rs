//! Nothing is recorded that a build from nothing, on whole inputs, would not have made.

use std::process::Stdio;

use rstore_tests::{Site, wait_until};
use serde_json::json;

#[test]
fn a_failure_in_a_pipeline_or_a_list_fails_a_phase_and_a_check() {
    let site = Site::new(
        r#"
        scripts = dict(pipe = "false | cat", list = "false && true\ntrue", sound = "yes | head -n1 && true")
        phases = {name: make(name, script) for name, script in scripts.items()}
        checks = {"check-" + name: make("a", "true", checks = {"c": script}) for name, script in scripts.items()}
        return phases | checks | {"lax": make("lax", "false | cat", sandbox = 1)}
        "#,
    );
    site.rstore("build .#sound .#check-sound .#lax").ok();
    for name in ["pipe", "list", "check-pipe", "check-list"] {
        site.rstore(&format!("build .#{name}"))
            .exits(1)
            .says("failed with status 1");
    }
    site.sh("rstore shell .#pipe -c 'sh -e /etc/rstore/1-install'")
        .exits(1);
}

const DICE: &str = r#"
    dice = make("dice", "head -c9 /dev/urandom > $out/roll")
    return {"dice": dice, "user": make("user", f"cp {dice}/roll $out")}
"#;

#[test]
fn fresh_replaces_the_record_of_a_target_once() {
    let site = Site::new(DICE);
    site.rstore("build .#user").ok();
    let first = site.rstore("build .#dice").path();
    assert_eq!(
        site.rstore("build .#dice --fresh --dry-run --json").json()["built"],
        json!(["dice"])
    );
    assert_eq!(site.rstore("build .#dice").path(), first);
    let second = site.rstore("build .#dice --fresh").path();
    assert_ne!(first, second);
    assert_eq!(site.rstore("build .#dice").path(), second);
    assert_eq!(
        site.rstore("build .#user --json").json()["built"],
        json!(["user"])
    );
    assert_eq!(
        site.rstore("build .#user --fresh --json").json()["built"],
        json!(["user"])
    );
}

#[test]
fn a_damaged_input_that_comes_out_differently_gives_way_to_the_new_one() {
    let site = Site::new(DICE);
    site.sh("cd $(rstore build .#dice); chmod u+w .; rm roll")
        .ok();
    site.rstore("verify --repair .#user")
        .exits(1)
        .says("builds now take the new output");
    site.rstore("build .#user").ok();
}

#[test]
fn an_edit_by_hand_is_marked_in_every_store_until_fresh_replaces_it() {
    let site = Site::new(
        r#"
        a = make("a", phases = {"unpack": "echo wrong > text", "install": "grep -v wrong text > $out/text"})
        return {"a": a, "b": make("b", f"ln -s {a} $out/a")}
        "#,
    );
    site.rstore("build .#b").exits(1);
    site.sh(
        "rstore shell .#a -c 'echo typed > text'; rstore key generate site --dir keys
             rstore push .#b --to cache --key keys/site.secret",
    )
    .ok();
    let other = "--store other --from cache --trust keys/site.public";
    site.rstore(&format!("build .#b {other}"))
        .ok()
        .never_says("building");
    assert_eq!(site.read("result/a/text"), "typed\n");
    let marks = site.rstore("info .#b --store other --json").json();
    assert_eq!(marks["marks"], json!(["edited-input"]));
    site.rstore("info .#b --store other")
        .ok()
        .says("edited by hand");
    assert_eq!(
        site.rstore("info .#a --store other --json").json()["marks"],
        json!(["edited"])
    );
    site.rstore(&format!("build .#b --fresh {other}"))
        .exits(1)
        .says("a: the phase `install` failed");
}

const SUM: &str = r#"
    data = make("data", "mkdir $out/d; echo 1 > $out/d/one; echo %s > $out/d/two" % options.word)
    wait = "touch waiting; until test -e go; do sleep 0.05; done"
    return {"data": data, "sum": make("sum", f"cat {data}/d/* > $out/all"), "user": make("user", f"ln -s {data} $out/data"),
            "slow": make("slow", f"{wait}; cat {data}/d/* > $out/all")}
"#;

#[test]
fn an_input_that_has_lost_or_cut_a_file_is_refused_until_it_is_repaired() {
    for damage in ["rm two", ": > two", "touch three"] {
        let site = Site::new(SUM);
        site.sh(&format!(
            "cd $(rstore build .#data)/d; chmod -R u+w .; {damage}"
        ))
        .ok();
        site.rstore("build .#sum")
            .exits(1)
            .says("is damaged")
            .says("rstore verify --repair .#sum");
        site.sh("rstore verify --repair .#sum; rstore build .#sum; rstore verify")
            .ok();
        assert_eq!(site.read("result/all"), "1\none\n");
    }
}

#[test]
fn a_purge_during_a_phase_or_below_a_finished_target_is_noticed() {
    let site = Site::new(SUM);
    site.rstore("build .#user").ok();
    let building = site.command("build .#slow").stderr(Stdio::null()).spawn();
    wait_until("the phase waits", || {
        site.sh("ls s/work/*/build/waiting").status == Some(0)
    });
    site.sh("chmod -R u+w s/store/*-data; rm s/store/*-data/d/two; cd s/work/*/build; touch go")
        .ok();
    assert_eq!(building.unwrap().wait().unwrap().code(), Some(1));
    site.rstore("info .#slow")
        .exits(1)
        .says("has not been built");
    site.rstore("build .#user").exits(1).says("d/two: missing");
}

#[test]
fn builds_that_run_together_are_promised_no_more_than_the_cores() {
    let site = Site::new(
        r#"
        def timed(name, seconds, after = ""):
            now = "$(cut -d ' ' -f 1 /proc/uptime)"
            return make(name, f": {after}; echo {now} $cores > $out/use; sleep {seconds}; echo {now} -$cores >> $out/use")
        gate = make("gate", "sleep 0.3")
        return {"long": timed("long", 1.5)} | {name: timed(name, 0.5, gate) for name in ["a", "b", "c"]}
        "#,
    );
    let most = site.sh(
        "rstore build .#long .#a .#b .#c --cores 4 | sed 's,$,/use,' | xargs sort -k1,1n -k2,2n |
        awk '{ sum += $2; if (sum > most) most = sum } END { print most }'",
    );
    assert!((2..=4).contains(&most.ok().stdout.trim().parse::<u32>().unwrap()));
}

#[test]
fn a_kill_for_want_of_memory_ends_a_phase_that_waits_on() {
    let site = Site::new(r#"return {"a": make("a", "touch waiting; sleep 600")}"#);
    // The control group's counters are stood in for, since a test may not make a group.
    site.write(
        "starve",
        r#"mount -t tmpfs none /sys/fs/cgroup
        count() { while IFS=: read -r _ kind group; do
          case $kind in memory) file=memory/$group/memory.oom_control;; "") file=$group/memory.events;; *) continue;; esac
          mkdir -p "$(dirname "/sys/fs/cgroup/$file")"; echo "oom_kill $1" > "/sys/fs/cgroup/$file"
        done < /proc/self/cgroup; }
        count 0; rstore build .#a &
        until ls s/work/*/build/waiting; do kill -0 $!; sleep 0.05; done
        count 1; wait $!"#,
    );
    site.sh("unshare -rm bash -e starve")
        .exits(1)
        .says("for want of memory")
        .says("fewer --cores");
}

#[test]
fn a_build_outlives_its_terminal() {
    let site = Site::new(
        r#"return {"a": make("a", "touch waiting; until test -e go; do sleep 0.05; done")}"#,
    );
    site.write(
        "typed",
        "trap '' HUP; rstore build .#a > path; echo $? > status",
    );
    site.sh("TERM=xterm SHELL=/bin/bash script -qc 'bash typed' /dev/null < /dev/null > /dev/null 2>&1 &
             until ls s/work/*/build/waiting; do kill -0 $!; sleep 0.05; done
             kill -KILL $!; wait $! || true; cd s/work/*/build; touch go").ok();
    wait_until("it ends", || site.sh("test -s status").status == Some(0));
    assert_eq!(site.read("status"), "0\n");
}
