//! Past each limit comes a refusal that names it, within a cap on memory and CPU time.

use rstore_tests::{Ran, Site, tool};

fn capped(site: &Site, script: &str) -> Ran {
    site.sh(&format!("ulimit -d {} -t 300; {script}", 4 << 20))
}

fn listed(recipe: &str) -> Ran {
    let site = Site::default();
    site.write(
        "rstore.star",
        format!("{recipe}\ndef packages(options):\n    return {{}}\n"),
    );
    capped(&site, "rstore list")
}

#[test]
#[ignore = "slow without optimisation; a unit test tries a lower limit"]
fn a_recipe_may_not_run_for_ever() {
    listed("for i in range(2000000000):\n  pass")
        .exits(2)
        .says("50000000");
}

#[test]
#[ignore = "slow without optimisation; a unit test tries a lower limit"]
fn a_recipe_may_not_fill_the_memory() {
    listed("kept = ['x' * 100000 + str(i) for i in range(1000000)]")
        .exits(2)
        .says("1073741824");
}

#[test]
fn a_step_that_finds_no_memory_names_the_heaps_limit() {
    let site = Site::default();
    site.write("rstore.star", "x = ('x' * 100000) * 4000");
    // Room for the evaluator's stack and for the string, but not for its copy on the heap.
    let ran = site.sh("ulimit -d 1200000; rstore list");
    ran.exits(2).says("1073741824");
}

#[test]
fn a_recipe_file_may_not_be_endless() {
    let site = Site::default();
    capped(&site, "ln -s /dev/zero rstore.star; rstore list")
        .exits(2)
        .says("over 16 MiB");
}

#[test]
fn code_nests_deeply_but_not_without_end() {
    let shapes = [
        ("x = ", "[", "1", "]"),
        ("x = ", "-", "1", ""),
        ("x = ", "lambda a, b: ", "1", ""),
        ("x = ", "(", "1", " + 1)"),
        ("x = ''", ".strip()", "", ""),
        ("x = [1", " for a, b in []", "]", ""),
        ("x = 0\nif x:\n  pass\n", "elif x:\n  pass\n", "", ""),
    ];
    for (start, open, middle, close) in shapes {
        let nested = |depth| {
            listed(&format!(
                "{start}{}{middle}{}",
                open.repeat(depth),
                close.repeat(depth)
            ))
        };
        nested(500).ok();
        nested(200_000)
            .exits(2)
            .says("rstore.star:")
            .says("over 5000 terms");
    }
    listed(&format!("x = [{}]", "{'a': 1 + 2},".repeat(20_000))).ok();
}

#[test]
fn packages_that_need_each_other_are_named() {
    let recipe = "def hip():\n  return [comgr()]\ndef comgr():\n  return [hip()]\nhip()";
    listed(recipe)
        .exits(2)
        .says("call stack overflow")
        .says("in hip")
        .says("in comgr");
}

#[test]
#[ignore = "slow without optimisation; a unit test tries a lower limit"]
fn a_graph_may_not_grow_without_end() {
    let recipe = format!(
        "for i in range(300000):\n  download(['u'], '{}', name = str(i))",
        "0".repeat(64)
    );
    listed(&recipe).exits(2).says("over 200000 derivations");
}

#[test]
fn a_build_may_not_print_without_end() {
    let site = Site::new(r#"return {"a": make("a", "cat /dev/zero")}"#);
    capped(&site, "rstore build .#a")
        .exits(1)
        .says("printing over 1 GiB");
}

#[test]
fn a_tree_that_is_too_deep_is_refused_and_its_remains_are_collected() {
    let site = Site::new(
        r#"return {"a": make("a", "cd $out; mkdir top; for n in $(seq 30); do mkdir -p new/%s; mv top new/%s; mv new top; done" % (("d/" * 100,) * 2))}"#,
    );
    capped(&site, "rstore build .#a").exits(2).says("3,500");
    capped(
        &site,
        "rstore gc --build-inputs; rstore verify; test -z \"$(ls s/work)\"",
    )
    .ok();
}

#[test]
fn an_archive_may_not_expand_without_end() {
    let site = Site::default();
    tool("/usr/bin/zstd", "zstd");
    let bomb = "rstore key generate k; mkdir packs; truncate -s 300M packs/a; tar -c packs/a | zstd > bomb";
    site.sh(bomb).ok();
    capped(&site, "rstore import bomb --trust k.public")
        .exits(1)
        .says("cannot unpack bomb");
    assert_eq!(site.sh("find s -size +1M").ok().stdout, "");
}
