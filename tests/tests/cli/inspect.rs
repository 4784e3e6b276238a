use rstore_tests::Site;
use serde_json::json;

const PAIR: &str = r#"
    lib = make("lib", "true", meta = {"version": "1.0", "description": "A library"})
    tool = make("tool", "true")
    app = make("app", f"ls {tool}; echo {lib} > $out/uses", gfx = options.gfx, checks = {"c": "true"})
    return {"lib": lib, "app": app}
"#;

#[test]
fn list_and_show_describe_recipes() {
    let site = Site::new(PAIR);
    assert_seen!(site, site.rstore("list").ok());
    assert_seen!(site, site.rstore("show .#app").ok());
    let shown = site.rstore("show .#app --json --gfx MI250X;gfx1100").json();
    assert_eq!(shown["gfx"], json!(["gfx1100", "gfx90a"]));
    assert_eq!(shown["inputs"][0]["name"], json!("lib"));
}

#[test]
fn references_are_only_what_an_output_mentions() {
    let site = Site::new(PAIR);
    site.rstore("info .#app")
        .exits(1)
        .says("has not been built");
    let lib = site.rstore("build .#lib").path();
    site.rstore("build .#app").ok();
    let info = site.rstore("info result/ --json").json();
    assert_eq!(info["references"], json!([lib]));
    assert_eq!(info["closure"].as_array().unwrap().len(), 2);
}

#[test]
fn init_writes_a_file_that_offers_the_built_in_stack() {
    let site = Site::default();
    site.rstore("init --gfx gfx942 --set llvm=prebuilt").ok();
    let built_in = site.rstore("show rocm --gfx gfx942 --set llvm=prebuilt --json");
    assert_eq!(site.rstore("show .#rocm --json").json(), built_in.json());
    site.rstore("init").exits(2).says("already exists");
}

#[test]
fn a_wrong_setting_names_its_line() {
    let site = Site::new(PAIR);
    site.write("s/config.toml", "jobs = 2\ncors = 3\n");
    site.rstore("list")
        .exits(2)
        .says("config.toml:2")
        .says("cors");
}

const CHAIN: &str = r#"
    base = make("base", "true", gfx = options.gfx, checks = {"c": "true"})
    patch = source("fix.patch")
    lib = make("lib", f"cp {patch} $out/text\necho {base} > $out/uses\n: -DWORD=" + options.word)
    return {"app": make("app", f"ln -s {lib}/text $out/link; ls {base}")}
"#;

#[test]
fn explain_graph_and_a_dry_run_say_what_a_change_will_cost() {
    let site = Site::new(CHAIN);
    site.write("fix.patch", "one");
    site.rstore("build .#app").ok();
    site.rstore("explain .#app").ok().says("up to date");
    site.write("fix.patch", "two");
    assert_seen!(
        site,
        site.rstore("explain .#app --set word=two --gfx gfx942")
            .ok()
    );
    assert_seen!(site, site.rstore("graph .#app").ok());
    assert_eq!(
        site.rstore("graph .#app --dot")
            .ok()
            .stdout
            .matches("->")
            .count(),
        3
    );
    site.rstore("build .#app --dry-run")
        .ok()
        .says("the builds take about")
        .never_says("not counting");
}

#[test]
fn explain_knows_an_output_whose_first_check_failed() {
    let site = Site::new(r#"return {"a": make("a", "true", checks = {"fails": "false"})}"#);
    site.rstore("build .#a").exits(1);
    let ran = site.rstore("explain .#a").ok();
    assert_eq!(ran.stdout, "check a\n  its checks have not all passed\n");
}

#[test]
fn why_follows_references_down_to_the_file() {
    let site = Site::new(CHAIN);
    site.write("fix.patch", "");
    site.rstore("build .#app").ok();
    assert_seen!(site, site.rstore("why result base").ok());
    site.rstore("why .#app tools")
        .exits(1)
        .says("does not need");
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let site = Site::default();
    let script = ". <(rstore completions bash); COMP_WORDS=(rstore expl) COMP_CWORD=1; _rstore rstore expl rstore; echo $COMPREPLY";
    assert_eq!(site.sh(script).ok().stdout, "explain\n");
    site.rstore("man pages").ok();
    assert!(
        site.read("pages/rstore-profile-install.1")
            .contains("keep\\-going")
    );
}

#[test]
fn verbose_traces_decisions_requests_locks_and_commands_on_standard_error() {
    let site = Site::new(r#"return {"a": make("a", "echo a > $out/a")}"#);
    site.rstore("key generate k").ok();
    let push = "push .#a --to cache --key k.secret";
    let traced = site.rstore(&format!("{push} -v")).ok();
    let traced = traced
        .says("a: make it, since no build is recorded")
        .says("a: run the phase");
    let traced = traced.says(": Taken").says("cache/builds/");
    let quiet = site.rstore(push).ok().never_says("Taken");
    assert_eq!(traced.stdout, quiet.stdout);
    site.rstore("-v lock --add x=. --rev main").says("run git ");
}
