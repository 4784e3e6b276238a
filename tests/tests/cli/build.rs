use std::os::unix::fs::MetadataExt;

use rstore_tests::{Site, run};
use serde_json::json;

const PAIR: &str = r#"
    lib = make("lib", "echo %s > /dev/null; echo text > $out/lib.txt" % options.word,
               checks = {"full": "test -s $out/lib.txt"}, gfx = options.gfx)
    app = make("app", f"mkdir $out/bin && ln -s {lib}/lib.txt $out/bin/text")
    return {"lib": lib, "app": app}
"#;

#[test]
fn builds_once_and_links_the_result() {
    let site = Site::new(PAIR);
    let first = site.rstore("build .#app --json").json();
    assert_eq!(first["built"], json!(["lib", "app"]));
    assert_eq!(first["checked"], json!(["lib"]));
    assert_eq!(site.read("result/bin/text"), "text\n");
    let second = site.rstore("build .#app --json").json();
    assert_eq!(second["built"], json!([]));
    assert_eq!(second["outputs"], first["outputs"]);
}

#[test]
fn a_new_gfx_set_reruns_checks_and_builds_nothing() {
    let site = Site::new(PAIR);
    let first = site.rstore("build .#app --json").json();
    let second = site.rstore("build .#app --json --gfx gfx1100");
    let second = second.says("overrules the default").json();
    assert_eq!(second["built"], json!([]));
    assert_eq!(second["checked"], json!(["lib"]));
    assert_ne!(second["outputs"][0]["drv"], first["outputs"][0]["drv"]);
    assert_eq!(second["outputs"][0]["path"], first["outputs"][0]["path"]);
}

#[test]
fn an_input_that_comes_out_the_same_rebuilds_nothing_above_it() {
    let site = Site::new(PAIR);
    site.rstore("build .#app").ok();
    let again = site.rstore("build .#app --set word=two --json").json();
    assert_eq!(again["built"], json!(["lib"]));
}

#[test]
fn among_many_inputs_only_what_has_changed_is_built_checked_or_recorded() {
    let many = |seventh: &str| {
        format!(
            r#"
            usual = dict(script = "true", checks = {{"c": "true"}})
            each = [make("n%d" % n, **(usual | ({seventh} if n == 7 else {{}}))) for n in range(24)]
            return {{"all": make("all", ": " + " ".join([str(it) for it in each]))}}
            "#
        )
    };
    let site = Site::new(&many("{}"));
    site.rstore("build .#all").ok();
    for (seventh, built, checked) in [
        ("{}", json!([]), json!([])),
        ("dict(script = ':')", json!(["n7"]), json!([])),
        ("dict(checks = dict(c = ':'))", json!([]), json!(["n7"])),
        ("dict(meta = dict(version = 'new'))", json!([]), json!([])),
    ] {
        site.recipes(&many(seventh));
        let again = site.rstore("build .#all --json").json();
        assert_eq!((&again["built"], &again["checked"]), (&built, &checked));
    }
    site.sh("grep -r version s/realisations").ok().says("new");

    site.sh("for key in $(ls s/records/builds); do touch s/roots/unfinished/$key; done")
        .ok();
    site.rstore("build .#all").ok();
    // Only that of n7's other script, which this request does not build.
    assert_eq!(
        std::fs::read_dir(site.path("s/roots/unfinished"))
            .unwrap()
            .count(),
        1
    );

    site.sh("rm -r s/records/checks").ok();
    let again = site.rstore("build .#all --json").json();
    assert_eq!(again["checked"].as_array().unwrap().len(), 24);
}

#[test]
fn a_dry_run_builds_nothing() {
    let site = Site::new(PAIR);
    let plan = site.rstore("build .#app --dry-run --json").json();
    assert_eq!(plan["built"], json!(["lib", "app"]));
    assert_eq!(plan["outputs"][0]["path"], json!(null));
    assert!(!site.path("s/store").exists());
}

#[test]
fn a_failed_check_keeps_the_output_from_use_and_mending_it_builds_nothing() {
    let site = Site::new(&PAIR.replace("test -s", "test -d"));
    site.rstore("build .#app").exits(1).says("check `full`");
    let info = site.rstore("info .#lib --json").json();
    assert_eq!(info["usable"], json!(false));
    let by_path = format!("build {}", info["path"].as_str().unwrap());
    site.rstore(&by_path).exits(1).says("has not passed");

    site.recipes(PAIR);
    let mended = site.rstore("build .#lib --json").json();
    assert_eq!(mended["built"], json!([]));
    assert_eq!(mended["checked"], json!(["lib"]));
}

#[test]
fn a_failure_shows_the_first_compiler_error_and_how_to_go_on() {
    let site = Site::new(
        r#"return {"a": make("a", "seq 30; echo 'x.c:1:2: error: first'; seq 3; exit 3")}"#,
    );
    assert_seen!(site, site.rstore("build .#a").exits(1));
    site.rstore("log .#a").ok().says("1\n2\n3\n4\n");
}

#[test]
fn keep_going_builds_what_does_not_need_the_failure() {
    let site = Site::new(
        r#"
        bad = make("bad", "false")
        return {"above": make("above", f"ls {bad}"), "good": make("good", "true")}
        "#,
    );
    let ran = site
        .rstore("build .#above .#good -j1 --keep-going")
        .exits(1);
    ran.says("built good").never_says("building above");
}

#[test]
fn stores_at_different_places_give_the_same_names_and_working_files() {
    let mut site = Site::new(
        r##"
        return {"a": make("a", f"""
        printf '#!/bin/sh\\nexec {tools}/cat %s/data\\n' $out > $out/run && chmod +x $out/run
        printf 'a\\0%s\\0z' $out > $out/binary && echo found > $out/data
        """)}
        "##,
    );
    let mut built = Vec::new();
    for store in ["s", "a-much-longer/place/for-a-store"] {
        site.store = site.path(store);
        let path = site.rstore("build .#a").path();
        run(&mut site.program(path.join("run"))).ok().says("found");
        let binary = site.read(path.join("binary"));
        assert_eq!(site.path(binary.split('\0').nth(1).unwrap()), path);
        built.push((path.file_name().unwrap().to_owned(), binary.len()));
        site.rstore("verify").ok();
    }
    assert_eq!(built[0], built[1]);
}

#[test]
fn a_store_that_could_not_work_is_refused() {
    let mut site = Site::new(PAIR);
    for (name, cause) in [("x".repeat(90), "the limit is"), ("a b".into(), "' '")] {
        site.store = site.path(name);
        site.rstore("build .#app").exits(2).says(cause);
        assert!(!site.store.exists());
    }
}

#[test]
fn check_names_the_files_that_differ() {
    let site = Site::new(
        r#"
        return {"steady": make("steady", "echo $out > $out/a"),
                "dice": make("dice", "echo > $out/same; head -c9 /dev/urandom > $out/roll")}
        "#,
    );
    site.rstore("build .#steady --check").ok();
    let ran = site.rstore("build .#dice --check").exits(1);
    ran.says("\n  roll\n").never_says("same");
}

#[test]
fn equal_files_are_stored_once_and_readable_whatever_the_umask() {
    let site = Site::new(r#"return {n: make(n, "seq 99 > $out/f") for n in ["a", "b"]}"#);
    // In turn: even with one job, `b` could be stored before the index knows of `a`.
    site.sh("umask 077; rstore build .#a && rstore build .#a .#b")
        .ok();
    let about = |path| site.path(path).metadata().unwrap();
    assert_eq!(about("result/f").ino(), about("result-2/f").ino());
    let modes = ["result/f", "result", "s/store", "s"].map(|path| about(path).mode() & 0o7777);
    assert_eq!(modes, [0o444, 0o555, 0o755, 0o755]);
}

#[test]
fn the_compiler_cache_lasts_only_on_request_and_is_recorded() {
    let site = Site::new(
        r#"
        script = "cd ${CCACHE_DIR:-.}; echo %s >> seen; cp seen $out" % options.word
        return {"a": make("a", script)}
        "#,
    );
    for (flags, seen) in [
        ("--set word=1 --compiler-cache", "1\n"),
        ("--set word=2 --compiler-cache", "1\n2\n"),
        ("--set word=3", "3\n"),
    ] {
        site.rstore(&format!("build .#a {flags}")).ok();
        assert_eq!(site.read("result/seen"), seen);
        let made = &site.rstore("info result --json").json()["provenance"][0];
        assert_eq!(made["compiler_cache"], json!(flags.contains("cache")));
        // A build could leave a setuid program there.
        let mode = site.path("s/compiler-cache").metadata().unwrap().mode();
        assert_eq!(mode & 0o077, 0);
    }
}

#[test]
fn two_processes_that_want_one_output_build_it_once() {
    let site = Site::new(r#"return {"a": make("a", "sleep 0.3")}"#);
    let built = std::thread::scope(|scope| {
        let both = [(); 2].map(|()| scope.spawn(|| site.rstore("build .#a --json --no-link")));
        both.map(|one| {
            one.join().unwrap().json()["built"]
                .as_array()
                .unwrap()
                .len()
        })
    });
    assert_eq!(built.iter().sum::<usize>(), 1);
}

#[test]
fn a_wrong_request_stops_before_any_download() {
    let site = Site::default();
    for (request, advice) in [
        ("rocm", "--gfx gfx90a"),
        ("rocm --gfx gfx940", "gfx942"),
        (
            "rocm --gfx gfx90a,gfx90a:xnack+",
            "cannot be built together",
        ),
        ("rocm --gfx gfx1250", "no library for gfx1250"),
        ("rocm --gfx gfx90a,MI450", "--vendor 10.2.0 --gfx gfx1250"),
        (
            "rocm --gfx gfx125X-dcgpu --set rocm=6.4.3",
            "LLVM 19 does not compile for gfx1250; AMD's build has it",
        ),
        ("llvm --gfx gfx1251", "LLVM 21 does not compile for gfx1251"),
        ("rocm --gfx gfx90", "`gfx908` or `gfx909` or `gfx90a`"),
        ("rocm --gfx gfx90a gfx942", "one list with commas"),
        (
            "rocm --gfx gfx90a llvm=prebuilt",
            "write --set llvm=prebuilt",
        ),
        ("clang --gfx gfx90a", "rocm-llvm: The whole compiler"),
        ("rocm-lvm --gfx gfx90a", "did you mean `rocm-llvm`?"),
        (
            "rocm --gfx gfx90a --set lvm=prebuilt",
            "did you mean `llvm`?",
        ),
        ("rocm --gfx gfx90a --set llvm=fast", "source or prebuilt"),
        (".#rocm", "rstore init"),
    ] {
        let ran = site.rstore(&format!("build {request}"));
        ran.exits(2).says(advice).never_says("downloading");
    }
}

#[test]
fn a_check_that_fails_in_silence_names_its_line() {
    let site = Site::new(
        r#"return {"a": make("a", "true", checks = {"files": "test -d $out\ntest -f $out/lib\ntrue"})}"#,
    );
    site.rstore("build .#a")
        .exits(1)
        .says("the check stopped at its line 2: test -f $out/lib");
}
