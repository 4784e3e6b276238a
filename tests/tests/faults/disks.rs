//! File systems that are full, read-only, or without hard links or locks.

use rstore_tests::{Site, tool};

use crate::{FROM, add_shim, site_with_cache};

#[test]
fn a_disk_that_fills_up_at_any_point_loses_nothing() {
    for (limit, steps) in [
        ("size", "{4..200..8}k {200..8000..150}k"),
        ("nr_inodes", "{3..400..2}"),
    ] {
        let site = site_with_cache(&["new"]);
        site.sh("seq 20000 > large").ok();
        site.write(
            "grow",
            format!(
                "mount -t tmpfs -o {limit}=2 none s
                 work() {{ rstore add large && rstore pull $(cat new.name) {FROM} && rstore profile install .#app; }}
                 for room in {steps}; do
                   mount -o remount,{limit}=$room none s
                   if work 2> said; then test $(s/profiles/default/bin/app) = one; rstore verify; exit; fi
                   grep -E 'No space left|room' said || {{ cat said; exit 1; }}
                   test ! -e s/format || rstore verify
                 done
                 exit 1"
            ),
        );
        let ran = site.sh("mkdir s; unshare -Urm bash -e grow").ok();
        assert!(ran.stdout.matches("No space left").count() > 10, "{ran:?}");
    }
}

#[test]
fn a_read_only_store_serves_what_it_has_and_says_why_it_takes_no_more() {
    let site = site_with_cache(&[]);
    site.sh("rstore profile install .#app").ok();
    let read_only = |script: &str| {
        site.sh(&format!(
            "unshare -Urm bash -ec 'mount --bind -o ro s s; {script}'"
        ))
    };
    let uses = "rstore verify; rstore build --no-link .#app; rstore gc --dry-run; rstore du
                rstore push .#app --to cache --key k.secret; rstore run app";
    read_only(uses).ok().says("one\n");
    for change in [
        "build .#app --set word=two",
        "add tools --name more",
        "gc",
        "profile remove app",
    ] {
        let ran = read_only(&format!("rstore {change}")).exits(1);
        ran.says("Read-only file system").says("--store");
    }
}

#[test]
fn without_hard_links_files_are_copied_and_without_locks_only_collection_refuses() {
    for fault in ["no-links", "soft-links", "no-locks"] {
        let site = site_with_cache(&["new"]);
        add_shim(&site);
        let shimmed = |script: &str| {
            site.sh(&format!(
                "export FAULT={fault} LD_PRELOAD=$PWD/shim.so; {script}"
            ))
        };
        let script = format!(
            "rstore profile install .#app; rstore pull $(cat new.name) {FROM}; rstore verify
             mkdir -p more/bin; touch more/bin/more; rstore profile install $(rstore add more)
             test $(rstore run app) = one; stat -c 'links: %h of a %F' s/store/*-lib/same"
        );
        let ran = shimmed(&script).ok();
        if fault != "no-locks" {
            ran.says(&"links: 1 of a regular file\n".repeat(2));
            shimmed("rstore gc; rstore verify").ok();
        } else {
            ran.says("links: 2 ");
            shimmed("rstore gc").exits(1).says("no working locks");
        }
    }
}

#[test]
fn without_locks_no_install_is_lost() {
    let site = Site::default();
    add_shim(&site);
    let script = "for n in {0..6}; do mkdir p$n; echo > p$n/$n; parts[n]=$(rstore add p$n); done
                  rstore profile install ${parts[0]}; export FAULT=no-locks LD_PRELOAD=$PWD/shim.so
                  for n in {1..6}; do rstore profile install ${parts[n]} & jobs[n]=$!; done
                  for job in ${jobs[@]}; do wait $job; done; rstore verify; echo holds $(ls s/profiles/default/).";
    site.sh(script).ok().says("holds 0 1 2 3 4 5 6.");
}

#[test]
fn where_syncfs_is_not_known_to_reach_a_disk_each_file_is_flushed() {
    let strace = tool("/usr/bin/strace", "strace");
    let ran = Site::default().sh(&format!(
        "mkdir many s; for n in {{1..70}}; do echo $n > many/file$n; done
         unshare -Urm bash -ec 'mount -t ramfs none s; {strace} -fy -e trace=fsync -o trace bash -c \"rstore add many\"'
         echo flushed $(grep -c /file trace)"
    ));
    ran.ok().says("flushed 70");
}

#[test]
fn a_wrong_clock_ends_no_lease_no_grace_and_no_unfinished_build() {
    for days in [400, -400] {
        let site = site_with_cache(&[]);
        add_shim(&site);
        let script = format!(
            "wrong() {{ FAULT=clock FAULT_DAYS={days} LD_PRELOAD=$PWD/shim.so rstore \"$@\"; }}
             rstore profile install .#app; wrong lease --for 7d; wrong profile install .#app --set word=two
             rstore build .#app --set 'word=;false' || true
             for run in wrong rstore; do
               test -z \"$($run gc --keep 1 --dry-run; $run gc --keep 1)\"; ls s/work/*-lib
             done
             rm s/roots/leases/*; echo 'grace = \"1d\"' > s/config.toml
             wrong gc --keep 1; rstore gc --keep 1; rstore profile switch 1"
        );
        site.sh(&script).ok();
    }
}
