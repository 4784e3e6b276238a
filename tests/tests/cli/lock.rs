//! `rstore.lock`: pinned recipes, a site's collections, Git revisions and found hashes.

use rstore_tests::{Cluster, Reply, Server, Site, tool};
use serde_json::json;

/// Shell text after which `commit DIR` commits all of a folder, making the repository if need be.
const COMMIT: &str = "commit() { git init -qb main $1; git -C $1 add -A
    git -C $1 -c user.name=test -c user.email=test@example.org commit -qm change; }";

fn with_git(site: &Site, script: &str) -> rstore_tests::Ran {
    tool("/usr/bin/git", "git");
    site.sh(&format!("{COMMIT}\n{script}"))
}

/// A site whose package `a` writes the word of the collection `@site//`, and `b` does too.
fn site_with_collection() -> Site {
    let site = Site::new(
        r#"return {name: make(name, f"cat {WORD} > $out/word") for name in "ab".elems()} | {"c": make("c", "true")}"#,
    );
    let text = site.read("rstore.star");
    site.write(
        "rstore.star",
        format!("load('@site//word.star', 'WORD')\n{text}"),
    );
    site.sh(r#"mkdir -p up/recipes; echo 'WORD = source("word")' > up/recipes/word.star; echo one > up/recipes/word"#)
        .ok();
    site
}

#[test]
fn a_folder_pinned_by_one_rstore_gives_the_same_derivations_in_another() {
    let site = Site::default();
    site.copy_rstore("older");
    // The same program with other recipes inside it.
    let (ours, theirs) = ("-ffile-prefix-map", "-fOLDER-RECIPES-M");
    let mut bytes = std::fs::read(site.path("older")).unwrap();
    for at in Vec::from_iter(memchr::memmem::find_iter(&bytes, ours)) {
        bytes[at..at + ours.len()].copy_from_slice(theirs.as_bytes());
    }
    site.write("bytes", bytes);
    rstore_tests::run(
        std::process::Command::new("cp").args(["bytes", "older"].map(|it| site.path(it))),
    )
    .ok();

    let options = "--gfx gfx90a --set llvm=prebuilt";
    let packages = |command: &str| site.sh(&format!("{command} --json")).json()["packages"].clone();
    let (older, newer) = (
        packages(&format!("./older list {options}")),
        packages(&format!("rstore list {options}")),
    );
    assert_ne!(older, newer);
    site.sh(&format!("./older init own {options}")).ok();
    assert_eq!(packages("rstore list own --store empty"), older);
    site.rstore("lock own").ok().says("up to date");

    let asked = site.rstore("lock own --update --dry-run").ok();
    asked.says("rocr").says("own/rstore.lock");
    assert_eq!(packages("rstore list own"), older);
    site.rstore("lock own --update").ok();
    assert_eq!(packages("rstore list own"), newer);
    assert_eq!(packages("./older list own"), newer);

    site.sh("rm -r own/rstore.pinned; rstore list own")
        .exits(2)
        .says("is missing");
    site.sh("./older lock own").exits(2).says("version control");
    site.rstore("lock own").ok();
    assert_eq!(packages("rstore list own"), newer);
}

#[test]
fn a_collection_follows_its_branch_only_on_an_update_which_says_the_cost() {
    let site = &site_with_collection();
    site.rstore("list")
        .exits(2)
        .says("rstore lock --add site=URL");
    with_git(site, "commit up; rstore lock --add site=up")
        .exits(2)
        .says("--rev");
    site.rstore("lock --add site=up --rev main --folder recipes")
        .ok();
    site.rstore("profile install .#a .#c").ok();
    with_git(
        site,
        "echo two > up/recipes/word; commit up; rm -r rstore.pinned; rstore lock",
    )
    .ok();
    let word = |target: &str| {
        site.sh(&format!("cat $(rstore build {target} --no-link)/word"))
            .ok()
            .stdout
    };
    assert_eq!(word(".#a"), "one\n");

    let cost = site.rstore("lock --update --dry-run --json").json();
    assert_eq!(
        [&cost["changed"], &cost["built"], &cost["unused"]],
        [&json!(["a"]), &json!(["a"]), &json!(["b"])]
    );
    assert!(cost["estimated_seconds"].as_f64().unwrap() > 0.0);
    site.rstore("lock --update --only sit")
        .exits(2)
        .says("did you mean `site`");
    site.rstore("lock --remove site")
        .exits(2)
        .says("no collection @site//");
    assert_eq!(word(".#a"), "one\n");
    assert_seen!(site, site.rstore("lock --update").ok());
    assert_eq!(word(".#a"), "two\n");

    site.sh("rm -rf up rstore.*; rstore init again --from-profile default")
        .ok();
    assert_eq!(word("again#a --store other"), "one\n");
}

#[test]
fn a_collection_is_the_same_from_any_kind_of_archive() {
    let site = &site_with_collection();
    let script = "cd up; ln -s word recipes/link; install /dev/null recipes/program; commit .
        git archive -o ../a.zip HEAD; git archive -o ../a.tgz HEAD:recipes; tar -cf ../a.tar -C recipes .
        for kind in xz bz2 zst; do tar -caf ../a.tar.$kind recipes; done; cd ..
        for file in a.*; do rstore lock --add site=$file >&2; grep content rstore.lock; done | uniq | wc -l";
    for (program, package) in [
        ("/usr/bin/xz", "xz-utils"),
        ("/usr/bin/bzip2", "bzip2"),
        ("/usr/bin/zstd", "zstd"),
    ] {
        tool(program, package);
    }
    assert_eq!(with_git(site, script).ok().stdout, "1\n");
    site.sh("test -L rstore.pinned/site/link -a -x rstore.pinned/site/program; rstore build .#a")
        .ok();

    let lock = site.read("rstore.lock");
    for (make, cause) in [
        ("echo '<html>' > bad", "neither a tar nor a zip"),
        ("head -c 100 a.tgz > bad", "cannot take @site//"),
        ("tar -cf bad tools/sh", "no .star file"),
        (
            "cd up; tar -cPf ../bad recipes/word.star ../rstore.star; cd ..",
            "cannot hold",
        ),
    ] {
        site.sh(&format!("{make}; rstore lock --add site=bad"))
            .exits(2)
            .says(cause);
    }
    assert_eq!(site.read("rstore.lock"), lock);
}

#[test]
fn a_download_without_a_hash_gets_one_that_only_its_name_renews() {
    let mut served = 0;
    let server = Server::start(move |path| match path {
        "/absent" => Reply::Status(404),
        _ => {
            served += 1;
            Reply::Body(served.to_string().into())
        }
    });
    let url = format!("http://{}", server.address);
    let file = format!("download('{}/file')", url.replace("//", "//me:Sesame42@"));
    let a = format!("'a': make('a', 'cat %s > $out/text' % {file})");
    let site = Site::new(&format!("return {{{a}, 'b': download('{url}/absent')}}"));
    site.rstore("build .#a")
        .exits(2)
        .says("rstore.star:9 gives no sha256")
        .says("rstore lock");
    site.rstore("lock").exits(1).says("404");
    site.recipes(&format!("return {{{a}}}"));
    site.rstore("lock --update").ok().says("up to date");
    site.rstore("profile install .#a --offline").ok();
    assert_eq!(site.read("s/profiles/default/text"), "1");
    site.sh("grep -r Sesame42 s rstore.lock").exits(1);

    site.rstore("init again --from-profile default").ok();
    site.rstore("build again#a --offline").ok();
    site.rstore(&format!("lock --update --only {url}/file"))
        .ok();
    site.rstore("build .#a").ok();
    assert_eq!(site.read("result/text"), "2");
}

#[test]
fn a_revision_is_its_files_whatever_git_is_set_to_do_to_them() {
    let site = &Site::new("return {}");
    let long = "long".repeat(40);
    let script = format!(
        "mkdir sub up; echo inner > sub/file; commit sub; cd up
         echo one > word; install word {long}; ln -s {long} link; echo '* export-ignore eol=crlf' > .gitattributes
         git init -qb main; git -c protocol.file.allow=always submodule -q add ../sub sub
         printf '[submodule \"s\"]\\npath = sub\\nurl = ../sub\\n' > .gitmodules; commit .; git tag v1
         git config --global core.autocrlf true; git rev-parse --short HEAD"
    );
    let short = with_git(site, &script).ok().stdout;
    let up = site.path("up").display().to_string();
    let revisions = [("tag", "v1"), ("short", short.trim()), ("branch", "main")];
    let revisions =
        revisions.map(|(name, rev)| format!("'{name}': git('{up}', '{rev}', submodules = True)"));
    site.recipes(&format!(
        "return {{{}, 'flat': git('file://{up}', 'v1')}}",
        revisions.join(", ")
    ));
    site.rstore("lock").ok();
    // Another value here would make every site's hashes wrong.
    let hash = "ede57d9cba341af6b2433ea62a21ebd2fe3e722f5828b05a15a69abceb293451";
    assert_eq!(
        site.read("rstore.lock").matches(hash).count(),
        3,
        "{}",
        site.read("rstore.lock")
    );

    with_git(site, "echo two > up/word; commit up; git -C up tag -f v1").ok();
    let ran = site.sh("rstore build .#tag .#branch .#flat --store new >&2
         test -x result/link -a -L result/link -a ! -e result/.git; cat result/word result-2/sub/file; ls result-3/sub");
    assert_eq!(ran.ok().stdout, "one\ninner\n");
    let ran = site.sh("rstore lock --update >&2; rstore fetch .#tag .#branch --to mirror >&2; mv up gone
         rstore build .#tag .#branch --store far --offline --mirror mirror >&2; cat result/word result-2/word; mv gone up");
    assert_eq!(ran.ok().stdout, "one\ntwo\n");

    let pinned = |rev: &str| {
        site.recipes(&format!(
            "return {{'a': git('{up}', '{rev}', '{hash}', submodules = True)}}"
        ));
        site.rstore("build .#a --store new")
    };
    pinned(short.trim()).ok();
    pinned("main").exits(1).says("have the SHA-256");
    pinned("v9").exits(1).says("revision v9");
}

#[test]
fn a_generation_keeps_what_was_read_whatever_is_edited_during_its_build() {
    let site = Site::new(
        r#"
        first = make("first", "touch begun; until test -e go; do sleep 0.1; done; echo before > $out/text")
        late = source("late")
        return {"a": make("a", f"cat {first}/text {late}/* > $out/text")}
        "#,
    );
    let ran = site.sh("mkdir late; echo early > late/one; echo too > late/two
         rstore profile install .#a >&2 & until begun=$(find s/work -name begun 2> /dev/null | grep .); do kill -0 $!; sleep 0.1; done
         sed -i s/before/after/ rstore.star; echo edited > late/one; rm late/two; touch $(dirname $begun)/go; wait $!
         rstore init again --from-profile default >&2; cat s/profiles/default/text $(rstore build again#a)/text");
    assert_eq!(ran.ok().stdout, "before\nearly\ntoo\n".repeat(2));
}

#[test]
fn a_slurm_job_needs_nothing_of_the_folder_its_collections_or_its_revisions() {
    let site = &site_with_collection();
    let up = site.path("up").display().to_string();
    let both = format!("cat {{WORD}} %s/recipes/word > $out/word\" % git('{up}', 'main')");
    let text = site.read("rstore.star");
    site.write(
        "rstore.star",
        text.replace("cat {WORD} > $out/word\"", &both),
    );
    with_git(
        site,
        "commit up; rstore lock --add site=up --rev main --folder recipes",
    )
    .ok();
    let cluster = Cluster::start(site, 2);
    cluster.configure(&site.store);
    let script = "job=$(rstore build .#a --slurm --detach --sbatch=--hold)
        rm -rf up rstore.*; scontrol release $job; rstore status --wait";
    cluster.sh(script).ok();
    assert_eq!(site.read("result/word"), "one\none\n");
}

#[test]
fn an_option_that_becomes_a_password_is_in_no_record() {
    let url = "'https://me:%s@files.example.invalid/a' % options.word";
    let site = Site::new(&format!(
        "return {{'a': make('a', 'true'), 'b': download({url}, '0' * 64)}}"
    ));
    site.rstore("profile install .#a --set word=Sesame42 --offline")
        .ok();
    site.sh("grep -r Sesame42 s").exits(1);
}

#[test]
fn show_and_list_tell_how_to_write_a_recipe() {
    let site = Site::default();
    site.rstore("list").ok().says("@rocm//stack.star");
    site.rstore("show @rocm//").ok().says("@rocm//vendor.star");
    site.rstore("show package").ok().says("\npackage(");
    site.rstore("show @rocm//stack.star")
        .ok()
        .says("stack(options, changes = {})");
    site.rstore("show git").ok().says("submodules = False");
    site.rstore("show @rocm//stak.star")
        .exits(2)
        .says("did you mean `stack.star`");
}

#[test]
fn a_login_page_is_not_locked_in_place_of_an_archive() {
    let site = Site::default();
    for (name, status) in [("a.tar.gz", 1), ("a.html", 0)] {
        site.write(name, "\n<!DOCTYPE html><title>Log in</title>");
        let url = site.path(name);
        site.write(
            "rstore.star",
            format!("def packages(options): return {{'a': download({url:?})}}"),
        );
        let locked = site.rstore("lock").exits(status);
        assert_eq!(locked.stderr.contains("a web page"), status == 1);
    }
}
