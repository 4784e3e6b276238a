//! File systems that are full, read-only, or without hard links or locks.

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
