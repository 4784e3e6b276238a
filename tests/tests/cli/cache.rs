mod aws;
mod secrets;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rstore_tests::{Daemon, Reply, Server, Site};
use serde_json::json;

const STACK: &str = r##"
    compiler = make("compiler", "echo > $out/cc", gfx = options.gfx, checks = {"c": "true"})
    lib = make("lib", f"ls {compiler}; cd $out; seq 900000 > big; echo %s >> big; seq 50 > small" % options.word)
    app = make("app", f"printf '#!/bin/sh\\ntail -1 {lib}/big' > $out/run; chmod +x $out/run; ln -s {lib}/small $out",
               gfx = options.gfx, checks = {"c": "test -x $out/run"})
    return {"app": app, "lib": lib}
"##;

const PUSH: &str = "push .#app --to cache --key k.secret";
const FROM: &str = "--store second/store --from cache --trust k.public";

/// A site that has pushed `app`, and that object's name.
fn pushed() -> (Site, String) {
    let site = Site::new(STACK);
    site.rstore("key generate k").ok();
    let name = site.rstore(&format!("{PUSH} --json")).json()["objects"][0].take();
    (site, name.as_str().unwrap().to_owned())
}

#[test]
fn a_pulled_closure_runs_with_the_first_store_gone_and_no_namespaces() {
    let (site, app) = pushed();
    let ran = site.sh(&format!(
        "rstore export .#app --key k.secret --to app.tar.zst; mv s gone
         unshare -Ur bash -ec 'echo 0 > /proc/sys/user/max_user_namespaces
         rstore import app.tar.zst --store third --trust k.public
         rstore build .#app --store fourth --from cache --trust k.public
         if rstore build .#app --store fifth; then exit 1; fi
         $(rstore pull {app} {FROM})/run; export RSTORE_ROOT=second/store
         rstore profile install {app}; rstore module --dir m; rstore gc; rstore verify'"
    ));
    let ran = ran.ok().says("max_user_namespaces");
    ran.says("one\n").says("objects verified: 3");
}

#[test]
fn build_takes_what_a_cache_has_without_the_build_inputs() {
    let (site, _) = pushed();
    let plan = site
        .rstore(&format!("build .#app {FROM} --dry-run --json"))
        .json();
    let done = site.rstore(&format!("build .#app {FROM} --json")).json();
    for report in [plan, done] {
        assert_eq!([&report["built"], &report["checked"]], [&json!([]); 2]);
        assert_eq!(report["fetched"], json!(["app"]));
    }
    site.sh("ls second/store/store")
        .says("-lib")
        .never_says("compiler");
    // The cache lacks the compiler, so a change above it builds that too.
    let changed = site
        .rstore(&format!("build .#app {FROM} --set word=two --json"))
        .json();
    assert_eq!(changed["built"], json!(["compiler", "lib", "app"]));
}

#[test]
fn a_cache_keeps_a_librarys_parts_for_other_builds_and_no_pull_takes_them() {
    let site = Site::new(
        r#"
        parts = [make("lib-" + target, f"echo {target} > $out/code") for target in options.gfx]
        lib = make("lib", "cat %s > $out/code" % " ".join([f"{part}/code" for part in parts]),
                   meta = {"parts": " ".join([part.name for part in parts])})
        return {"app": make("app", f"ln -s {lib}/code $out")}
        "#,
    );
    site.sh(&format!(
        "rstore key generate k
         one=$(rstore {PUSH} --gfx gfx90a,gfx908); two=$(rstore {PUSH} --gfx gfx942)
         rstore cache gc cache --older-than 0s --keep $one --keep $two
         rstore pull $one {FROM}; ls second/store/store > pulled
         rstore push $(basename $one) --store second/store --to other --key k.secret"
    ))
    .ok();
    site.sh("cat pulled").says("-lib\n").never_says("gfx");
    let mixed = site.rstore(&format!("build .#app {FROM} --gfx gfx908,gfx942 --json"));
    assert_eq!(mixed.json()["built"], json!(["lib", "app"]));
}

#[test]
fn fresh_and_check_build_a_librarys_parts_again() {
    let site = Site::new(
        r#"
        tool = make("tool", "echo > $out/f")
        part = make("lib-host", f"cat {tool}/f /proc/sys/kernel/random/uuid > $out/f")
        return {"lib": make("lib", f"cat {tool}/f {part}/f > $out/f", meta = {"parts": part.name})}
        "#,
    );
    site.rstore("build .#lib --check").exits(1).says("lib-host");
    let fresh = site.rstore("build .#lib --fresh --json").json();
    assert_eq!(fresh["built"], json!(["lib-host", "lib"]));
}

#[test]
fn a_transfer_moves_only_what_the_other_side_lacks() {
    let (site, app) = pushed();
    let bytes = |command: &str| {
        site.rstore(&format!("{command} --json")).json()["bytes"]
            .as_u64()
            .unwrap()
    };
    let whole = bytes(&format!("pull {app} {FROM}"));
    assert_eq!(bytes(PUSH), 0);
    assert!(bytes(&format!("{PUSH} --set word=two")) < whole / 3);
    let changed = site.rstore("build .#app --set word=two").path();
    assert!(bytes(&format!("pull {} {FROM}", changed.display())) < whole / 3);
    site.rstore("verify --store second/store").ok();
}

#[test]
fn tampering_is_refused_with_its_cause_and_stores_nothing() {
    let (site, app) = pushed();
    site.sh("rstore key generate other; mv cache sound").ok();
    let flip = "python3 -c 'import sys; f = open(sys.argv[1], \"r+b\"); f.seek(-9, 2); b = f.read(1); f.seek(-9, 2); f.write(bytes([b[0] ^ 1]))'";
    for (spoil, cause) in [
        (
            "cp other.public k.public".to_owned(),
            "no trusted key signed it",
        ),
        (
            format!("{flip} cache/objects/*-lib"),
            "has changed since k:",
        ),
        (
            "cp cache/objects/*-app cache/objects/*-lib".into(),
            "holds the record of",
        ),
        ("rm cache/objects/*-lib".into(), "not in the cache"),
        (
            format!("{flip} $(ls -S cache/packs/* | head -1)"),
            "its signed hash",
        ),
        (
            "truncate -s -1 $(ls -S cache/packs/* | head -1)".into(),
            "cut short",
        ),
        ("echo version = 2 > cache/format".into(), "format version 2"),
    ] {
        site.sh(&format!(
            "rm -rf cache; cp -r sound cache; cp k.public kept; {spoil}"
        ))
        .ok();
        site.rstore(&format!("pull {app} {FROM}"))
            .exits(1)
            .says(cause);
        site.sh("mv kept k.public; test ! -e second/store/store")
            .ok();
    }
    site.rstore("build .#app --store third --from typo --trust k.public")
        .exits(2)
        .says("no cache at typo");
    site.rstore(&format!("pull {app} --from sound --trust k.secret"))
        .exits(2)
        .says("public key file");
}

#[test]
fn keys_rotate_and_settings_name_caches() {
    let (site, app) = pushed();
    site.sh("rstore key generate new; rstore push .#app --to cache --key new.secret")
        .ok();
    site.rstore("key generate new").exits(1);
    for key in ["k", "new"] {
        site.sh(&format!("mkdir {key}; printf 'caches = [\"cache\"]\ntrust = [\"../{key}.public\"]' > {key}/config.toml")).ok();
        site.rstore(&format!("pull {app} --store {key}")).ok();
    }
}

#[test]
fn two_pushes_at_once_leave_a_whole_cache() {
    let site = Site::new(STACK);
    site.sh(&format!(
        "rstore key generate k; rstore build .#app
         rstore {PUSH} & rstore {PUSH}; wait $!; rstore build .#app {FROM} 2> said; ! grep built said"
    ))
    .ok();
}

#[test]
fn a_web_server_that_ignores_ranges_and_often_fails_is_survived() {
    let (site, app) = pushed();
    let (cache, requests) = (site.path("cache"), Arc::new(AtomicUsize::new(0)));
    let counted = requests.clone();
    let server = Server::start(move |path| {
        match (
            counted.fetch_add(1, Ordering::Relaxed),
            std::fs::read(cache.join(&path[1..])),
        ) {
            (_, Err(_)) => Reply::Status(404),
            (0, _) => Reply::Status(503),
            (3, Ok(body)) => Reply::Cut(body),
            (5, Ok(body)) => Reply::Stall(body),
            (_, Ok(body)) => Reply::Body(body),
        }
    });
    site.rstore(&format!(
        "pull {app} --store second --from http://{} --trust k.public",
        server.address
    ))
    .ok();
    assert_eq!(requests.load(Ordering::Relaxed), 10);

    let down = Server::start(|_| Reply::Status(503));
    let ran = site.rstore(&format!(
        "pull {app} --store third --from http://me:secret@{} --trust k.public",
        down.address
    ));
    ran.exits(1).says("503").never_says("secret");
}

#[test]
fn a_damaged_object_is_not_pushed_and_is_repaired_from_a_cache() {
    let (site, _) = pushed();
    site.sh("cd s/store/*-lib; chmod u+w big; echo bad >> big")
        .ok();
    site.rstore("push .#app --to another --key k.secret")
        .exits(1)
        .says("big is damaged");
    site.rstore("verify --repair --from cache --trust k.public")
        .ok()
        .says("repaired");
}

#[test]
fn pushing_again_mends_a_pack_that_is_lost_or_cut_short() {
    for spoil in ["rm", "truncate -s -1"] {
        let (site, app) = pushed();
        site.sh(&format!(
            "{spoil} cache/packs/*; rstore {PUSH}; rstore pull {app} {FROM}"
        ))
        .ok();
    }
}

#[test]
fn an_archive_is_reproducible_and_carries_the_records() {
    let (site, _) = pushed();
    site.sh(
        "rstore export .#app --key k.secret --to one.tar.zst
         rstore export .#app --key k.secret --to two.tar.zst --store elsewhere; cmp one.tar.zst two.tar.zst
         head -c -2000 one.tar.zst > short; rstore key generate other",
    )
    .ok();
    site.rstore("import short --store second --trust k.public")
        .exits(1);
    site.rstore("import one.tar.zst --store second --trust other.public")
        .exits(1)
        .says("no trusted key");
    site.rstore("import one.tar.zst --store second --trust k.public")
        .ok()
        .says("-app");
    let report = site.rstore("build .#app --store second --json").json();
    assert_eq!([&report["built"], &report["checked"]], [&json!([]); 2]);
}

/// Pushes two versions to `$cache`, keeps the second, and pulls both.
const COLLECT: &str = r#"
    push() { rstore push .#app --to $cache --key k.secret "$@"; }
    old=$(push); new=$(push --set word=two)
    test -z "$(rstore cache gc $cache --keep $new)"
    sleep 1; collect="cache gc $cache --keep $new --older-than 0s --json"
    rstore $collect --dry-run > plan; rstore $collect > done; cmp plan done
    $(rstore pull $new --store second --from $cache --trust k.public)/run
    if rstore pull $old --store third --from $cache --trust k.public; then exit 1; fi
    push; $(rstore pull $old --store third --from $cache --trust k.public)/run"#;

#[test]
fn collecting_a_cache_keeps_shared_chunks_in_a_folder_and_in_s3() {
    for cache in ["cache", "s3://bucket/a/folder"] {
        let site = Site::new(STACK);
        let s3 = cache.starts_with("s3").then(|| Daemon::s3(&site));
        let keys = s3.as_ref().map(Daemon::credentials).unwrap_or_default();
        let ran = site.sh(&format!(
            "{keys}\nrstore key generate k; cache={cache}{COLLECT}"
        ));
        ran.ok().says("two\n").says("no cache has").says("one\n");
        let done = site.sh("cat done").json();
        let removed = done["removed"].as_array().unwrap().iter();
        let names: Vec<&str> = removed.map(|id| &id.as_str().unwrap()[33..]).collect();
        assert_eq!(names, ["app", "lib"]);
    }
}

#[test]
fn a_mistyped_object_to_keep_collects_nothing() {
    let (site, app) = pushed();
    let typo = format!("cache gc cache --older-than 0s --keep {app}x");
    site.rstore(&typo).exits(2).says("to keep");
    site.rstore(&format!("pull {app} {FROM}")).ok();
}

#[test]
fn s3_reports_a_wrong_secret_without_showing_it() {
    let (site, _) = pushed();
    let s3 = Daemon::s3(&site);
    let push = "AWS_SECRET_ACCESS_KEY=mistaken rstore push .#app --to s3://bucket --key k.secret";
    let ran = site.sh(&format!("{}; {push}", s3.credentials()));
    ran.exits(1).says("403").never_says("mistaken");
}

#[test]
fn a_pull_waits_as_it_is_asked_to_and_goes_on_within_a_pack() {
    let (site, app) = pushed();
    let (cache, mut is_busy) = (site.path("cache"), true);
    let server =
        Server::watching(
            move |request| match std::fs::read(cache.join(&request.path[1..])) {
                _ if std::mem::take(&mut is_busy) => Reply::Busy,
                Err(_) => Reply::Status(404),
                Ok(pack) if request.path.contains("packs") && pack.len() > 9999 => {
                    let most = pack.len() / 6;
                    Reply::Part(pack, request.start(), most)
                }
                Ok(body) => Reply::Body(body),
            },
        );
    let from = format!("--from http://{} --trust k.public", server.address);
    let ran = site.sh(&format!("$(rstore pull {app} --store second {from})/run"));
    ran.ok().says("waiting 1s").says("one\n");
}

#[test]
fn a_store_or_a_mistyped_url_is_no_cache() {
    let (site, _) = pushed();
    for (command, cause) in [
        (
            "build .#app --store new --from s --trust k.public",
            "s is a store",
        ),
        ("push .#app --to s --key k.secret", "s is a store"),
        (
            "push .#app --to s3:/bucket --key k.secret",
            "not a valid cache",
        ),
    ] {
        site.rstore(command).exits(2).says(cause);
    }
    assert!(!site.path("s3:").exists() && !site.path("s/packs").exists());
}

#[test]
fn a_push_waits_for_a_collection() {
    let (site, _) = pushed();
    let ran = site.sh(&format!(
        "touch cache/busy/collection-1; ls cache/objects > before; rstore {PUSH} --set word=two 2> said &
         until grep -s 'waiting for a collection' said; do kill -0 $!; sleep 0.05; done
         ls cache/objects | cmp before; rm cache/busy/collection-1; wait $!; ls cache/objects | wc -l"
    ));
    assert!(ran.ok().stdout.ends_with("\n4\n"));
}

#[test]
fn a_fresh_build_replaces_a_caches_record_and_those_who_took_it_follow() {
    let site = Site::new(
        r#"
        lib = make("lib", "cat /proc/sys/kernel/random/uuid > $out/id")
        return {"lib": lib, "app": make("app", f"ln -s {lib}/id $out")}
        "#,
    );
    let ran = site.sh(&format!(
        "rstore key generate k; from='--from cache --trust k.public'
         id() {{ cat $(rstore build .#app --no-link \"$@\")/id; }}
         rstore {PUSH} --store stale; bad=$(id --store reader $from); test $bad = $(id $from)
         rstore build .#lib --fresh $from; rstore {PUSH}; good=$(id); test $good != $bad
         rstore {PUSH} --store stale
         rstore build .#app --store reader $from --dry-run --json > plan
         for store in reader new stale s; do test $good = $(id --store $store $from); done"
    ));
    ran.ok()
        .says("its build record is not sent")
        .says("a cache has replaced");
    assert_eq!(site.sh("cat plan").json()["fetched"], json!(["app"]));
}
