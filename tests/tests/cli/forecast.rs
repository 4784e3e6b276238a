//! A dry run against the work that is then done.

use std::collections::BTreeSet;

use rstore_tests::{Cluster, Site};
use serde_json::{Value, json};

const NODES: usize = 6;

struct Node {
    inputs: Vec<usize>,
    checked_with: Vec<usize>,
    version: u32,
    check: u32,
    ignores_gfx: bool,
}

/// With `is_steady`, an edit leaves the output as it was.
fn recipes(nodes: &[Node], is_steady: bool) -> String {
    let mut text = String::new();
    for (at, node) in nodes.iter().enumerate() {
        let files =
            |list: &[usize]| String::from_iter(list.iter().map(|it| format!(" {{n{it}}}/f")));
        let (inputs, seen) = (files(&node.inputs), files(&node.checked_with));
        let place = if is_steady { "/dev/null" } else { "$out/f" };
        let ignores = if node.ignores_gfx { "True" } else { "False" };
        text += &format!(
            "n{at} = make('n{at}', f'echo {} >> {place}; cat /dev/null{inputs} >> $out/f', gfx = options.gfx, \
             checks_ignore_gfx = {ignores}, checks = dict(c = f': {}; cat $out/f{seen}'))\n",
            node.version, node.check,
        );
    }
    let packages = (0..NODES).map(|at| format!("n{at} = n{at}, "));
    text + &format!("return dict({})", String::from_iter(packages))
}

fn names(report: &Value, kind: &str) -> BTreeSet<String> {
    let names = report[kind].as_array().unwrap().iter();
    names.map(Value::to_string).collect()
}

#[test]
fn the_work_is_what_was_forecast_or_less_where_an_output_comes_out_the_same() {
    let mut seen = BTreeSet::new();
    for seed in 0..4 {
        let (mut random, is_steady) = (fastrand::Rng::with_seed(seed), seed == 0);
        let mut below = |at: usize, odds: u8| (0..at).filter(|_| random.u8(..odds) == 0).collect();
        let mut nodes = Vec::from_iter((0..NODES).map(|at| Node {
            inputs: below(at, 2),
            checked_with: below(at, 5),
            version: 0,
            check: 0,
            ignores_gfx: at % 2 == 0,
        }));
        let site = Site::new(&recipes(&nodes, is_steady));
        site.sh("rstore key generate site --dir keys; rstore push .#n0 --to cache --key keys/site.secret").ok();
        for round in 1..12 {
            let node = &mut nodes[random.usize(..NODES)];
            match if is_steady { random.u8(..3) / 2 } else { random.u8(..4) } {
                0 => node.version = round,
                1 => node.check = round,
                2 => drop(site.rstore("gc --build-inputs").ok()),
                _ => drop(site.sh("rstore push .#n4 --to cache --key keys/site.secret; chmod -R u+w s; rm -rf s result").ok()),
            }
            site.recipes(&recipes(&nodes, is_steady));
            let gfx = random.choice(["gfx90a", "gfx942", "gfx1100"]).unwrap();
            let cache = random
                .choice(["", "--from cache --trust keys/site.public"])
                .unwrap();
            let build = format!(
                "build .#n{} --json --gfx {gfx} {cache}",
                random.usize(3..NODES)
            );
            let forecast = site.rstore(&format!("{build} --dry-run")).json();
            let work = site.rstore(&build).json();
            for kind in ["built", "checked", "fetched"] {
                let (foreseen, done) = (names(&forecast, kind), names(&work, kind));
                seen.extend((!done.is_empty()).then_some(kind));
                seen.extend((done != foreseen).then_some("less"));
                let place = format!("{kind} in round {round} of seed {seed}");
                match (is_steady, kind) {
                    (false, _) => assert_eq!(done, foreseen, "{place}"),
                    // What was to be built may turn out to be in the cache.
                    (true, "fetched") => assert!(
                        done.is_subset(&(&foreseen | &names(&forecast, "built"))),
                        "{place}"
                    ),
                    (true, _) => assert!(done.is_subset(&foreseen), "{place}"),
                }
            }
        }
    }
    assert_eq!(seen, ["built", "checked", "fetched", "less"].into());
}

/// As the LLVM stages are: checked once for all targets, under a compiler that is checked for each.
const STAGES: &str = r#"
    once = dict(gfx = options.gfx, checks_ignore_gfx = True, checks = {"c": "true"})
    one = make("stage1", "echo 1 > $out/f", **once)
    two = make("stage2", f"cat {one}/f > $out/f", **once)
    llvm = make("llvm", f"cat {two}/f > $out/f", gfx = options.gfx, checks = {"c": "echo $gfx"})
    return {"llvm": llvm, "kernels": make("kernels", f"cat {llvm}/f > $out/" + str(options.gfx))}
"#;

#[test]
fn collected_stages_are_not_built_for_a_new_target() {
    let site = Site::new(STAGES);
    site.sh(
        "rstore key generate site --dir keys; rstore push .#llvm --to cache --key keys/site.secret
             rstore build .#llvm; rstore gc --build-inputs; ! ls s/store/*-stage?",
    )
    .ok();
    let cluster = Cluster::start(&site, 1);
    for (store, flags) in [
        ("s", ""),
        ("empty", "--from cache --trust keys/site.public"),
    ] {
        cluster.configure(&site.path(store));
        for way in ["--dry-run", "--slurm"] {
            let build =
                format!("rstore build .#kernels --gfx gfx942 --json --store {store} {flags} {way}");
            let report = cluster.sh(&build).never_says("stage").json();
            assert_eq!(
                [&report["built"], &report["checked"]],
                [&json!(["kernels"]), &json!(["llvm"])]
            );
        }
    }
    let again = cluster.sh("rstore build .#kernels --gfx gfx942 --json --slurm --fresh");
    assert_eq!(again.json()["built"], json!(["kernels"]));
}

#[test]
fn a_first_build_is_estimated_by_its_recipe_or_not_at_all() {
    let site = Site::new(
        r#"return {"long": make("long", "true", resources = {"time": "3h"}), "a": make("a", "true")}"#,
    );
    let forecast = |targets: &str| {
        site.rstore(&format!("build {targets} --dry-run --cores 2"))
            .ok()
    };
    forecast(".#long .#a").says("about 1h30m, not counting those with no figure: 1");
    forecast(".#a").says("no estimate").never_says("0.0s");
}

#[test]
fn long_work_says_its_cost_first_and_what_is_left_and_is_refused_where_it_cannot_fit() {
    let site = Site::new(
        r#"
        a = make("a", "true", resources = {"time": "2h", "disk": options.word}, meta = {"quicker": "take b"})
        far = download("file:///absent", "ab" * 32, size = 300 << 20)
        return {"b": make("b", f": {a}", resources = {"time": "1h"}), "c": make("c", f": {far} {a}")}
        "#.replace("options.word", "'1 PiB' if options.word == 'huge' else '8 MiB'").as_str(),
    );
    let forecast = site.rstore("build .#c --dry-run --json").json();
    assert_eq!(forecast["download_bytes"], 300 << 20);
    assert_eq!(forecast["disk_bytes"], 608 << 20);
    site.rstore("explain .#c")
        .ok()
        .says("this downloads 300.0 MiB, and needs about 608.0 MiB of disk")
        .says("note: take b");
    site.rstore("build .#b --set word=huge --keep-going")
        .exits(1)
        .says("needs at least 1.0 PiB")
        .never_says("building a");
    let built = site
        .rstore("build .#b --cores 2")
        .ok()
        .says(", about 30m00s left");
    assert!(
        built.stderr.starts_with("the builds take about 1h30m\n"),
        "{}",
        built.stderr
    );
    built.says("note: take b");
    site.rstore("build .#b").ok().never_says("about");
}

#[test]
fn a_check_with_its_own_targets_passes_once_for_any_gfx_set() {
    let site = Site::new(
        r#"
        checks = {"for-" + it: ("test $gfx = " + it, [it]) for it in options.gfx} | {"any": ('test -z "$gfx"', [])}
        return {"a": make("a", "true", gfx = options.gfx, checks = checks)}
        "#,
    );
    let build = |gfx: &str| site.rstore(&format!("build .#a --gfx {gfx}")).ok();
    build("gfx90a,gfx942").says("a: any").says("a: for-gfx942");
    build("gfx942").never_says("checking");
    build("gfx942,gfx1100")
        .says("a: for-gfx1100")
        .never_says("a: for-gfx942")
        .never_says("a: any");
}

#[test]
fn builds_that_ran_side_by_side_share_their_time_and_another_recipe_has_its_own() {
    let site = Site::new(
        r#"
        time = {"time": "2h" if options.word == "long" else "1h"}
        return {name: make(name, "sleep 1; : " + options.word, resources = time) for name in ["a", "b"]}
        "#,
    );
    let seconds = |word: &str| {
        let forecast = format!("build .#a .#b --dry-run --json --cores 2 --set word={word}");
        site.rstore(&forecast).json()["estimated_seconds"]
            .as_f64()
            .unwrap()
    };
    let started = std::time::Instant::now();
    site.rstore("build .#a .#b -j2 --cores 2").ok();
    let took = started.elapsed().as_secs_f64();
    assert!((0.9..=took).contains(&seconds("other")), "{took}");
    assert_eq!(seconds("long"), 7200.0);
}

#[test]
fn a_file_that_two_inputs_share_is_downloaded_once() {
    let site = Site::new(
        r#"return {it: download("file:///absent", "ab" * 32, name = it, size = 300 << 20) for it in ["a", "b"]}"#,
    );
    let forecast = site.rstore("build .#a .#b --dry-run --json").json();
    assert_eq!(forecast["download_bytes"], 300 << 20);
}

#[test]
fn a_build_that_cannot_fit_is_refused_wherever_and_whenever_it_starts() {
    let site = Site::new(
        r#"
        small, huge = make("small", "true"), {"disk": "1 PiB"}
        return {
            "broken": make("broken", "false"),
            "first": make("first", "true", resources = huge),
            "later": make("later", f": {small}", resources = huge),
        }
        "#,
    );
    site.rstore("build .#broken").exits(1);
    for target in [".#first", ".#first --build-dir scratch", ".#later"] {
        let ran = site.rstore(&format!("build {target}"));
        ran.exits(1).says("needs at least 1.0 PiB");
    }
}

#[test]
fn a_build_that_proves_needless_leaves_the_time_that_is_left() {
    let site = Site::new(
        r#"
        steady = make("steady", "echo > $out/f; : " + options.word)
        long = make("long", f"cat {steady}/f", resources = {"time": "9h" if options.word == "new" else "8h"})
        return {"top": make("top", f": {long} " + options.word)}
        "#,
    );
    site.rstore("build .#top").ok();
    let again = site.rstore("build .#top --set word=new --cores 1").ok();
    let last = again.stderr.lines().find(|it| it.starts_with("built top"));
    assert!(!last.unwrap().contains("left"), "{}", again.stderr);
    again.says("take about 9h");
}

#[test]
fn apply_names_a_quicker_way_once() {
    let site = Site::new(
        r#"return {"a": make("a", "true", resources = {"time": "99h"}, meta = {"quicker": "take b"})}"#,
    );
    site.write("site.toml", "[profile.p]\npackages = ['a']\n");
    for command in ["apply --dry-run", "apply"] {
        let said = site.rstore(command).ok().stderr;
        assert_eq!(said.matches("take b").count(), 1, "{said}");
    }
}
