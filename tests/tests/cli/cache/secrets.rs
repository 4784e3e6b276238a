//! No secret key and no password reaches a store, a cache or a message.

use rstore_tests::{Cluster, Reply, Server, Site};

use crate::SAY;

const URL: &str = "https://me:hu/sh@127.0.0.1:0/a?token=hu/sh";

#[test]
fn a_projects_key_stays_out_of_its_store_releases_and_archives() {
    let site = Site::new(r#"return {"a": make("a", "cp -r %s/. $out" % source("project"))}"#);
    let ran = site.sh(
        "rstore key generate k --dir project; mv project/k.secret project/notes; key='--key project/notes'
         rstore profile install .#a; rstore release create stable --to cache $key; rstore export .#a $key -o a.tar.zst
         rstore sync stable --store node --from cache --trust project/k.public
         rstore import a.tar.zst --store far --trust project/k.public
         test -f node/profiles/default/k.public; ! grep -r $(cut -d ' ' -f 3 project/notes) s node far",
    );
    ran.ok();
    site.rstore("add project")
        .exits(1)
        .says("notes: it holds a secret key");
    let inside =
        site.sh("echo KEY=\\\"$(cat project/notes)\\\" TO=cache > project/env; rstore build .#a");
    inside.exits(2).says("env: it holds a secret key");
}

#[test]
fn a_password_is_in_no_record_and_no_message() {
    let site = Site::new(
        r#"
        a = make("a", "printf %s://%s https me:hu$nothing/sh@127.0.0.1:0/a", meta = {"description": options.word})
        return {"a": a, "b": make("b", "cp %s $out" % download([options.word], "ab" * 32))}
        "#,
    );
    site.rstore("key generate k").ok();
    for (command, status) in [
        ("profile install .#a", 0),
        ("profile history", 0),
        ("profile history --json", 0),
        ("log .#a", 0),
        ("show .#b", 0),
        ("sbom .#a", 0),
        ("sbom .#b", 0),
        ("build .#b --offline", 1),
        (&format!("build .#b --from {URL} --trust k.public"), 2),
        (&format!("build {URL}"), 2),
        (&format!("gc --keep {URL}"), 2),
    ] {
        let ran = site.rstore(&format!("{command} -v --set word={URL}"));
        ran.exits(status).says("127.0.0.1:0/a").never_says("hu/sh");
    }
    assert_eq!(site.sh("grep -rl hu/sh s").exits(1).stdout, "");
    for line in [
        format!("caches = '{URL}'"),
        format!("'{URL}' = 1"),
        "caches = 'hu/sh'".into(),
    ] {
        site.write("s/config.toml", line);
        site.rstore("list")
            .exits(2)
            .says("config.toml:1")
            .never_says("hu/sh");
    }
}

#[test]
fn a_rollout_gives_nodes_a_password_but_not_on_a_command_line() {
    let site = Site::new(SAY);
    let cache = site.path("cache");
    let server =
        Server::watching(
            move |request| match std::fs::read(cache.join(&request.path[1..])) {
                // me:hush
                _ if request.header("authorization") != "Basic bWU6aHVzaA==" => Reply::Status(401),
                Ok(body) => Reply::Body(body),
                Err(_) => Reply::Status(404),
            },
        );
    let cluster = Cluster::start(&site, 1);
    cluster.configure(&site.store);
    let ran = cluster.sh(&format!(
        "rstore key generate k; rstore profile install .#say; rstore release create stable --to cache --key k.secret
         mkdir spy; printf '#!/bin/sh\\necho \"$@\" >> %s/lines; exec %s \"$@\"' $PWD $(command -v srun) > spy/srun; chmod +x spy/srun
         PATH=$PWD/spy:$PATH rstore rollout stable --nodes n1 --from http://me:hush@{} --trust k.public; cat lines",
        server.address
    ));
    ran.ok().says("--from=http://127").never_says("hush");
}

#[test]
fn a_downloaded_key_is_refused_and_not_kept() {
    let site = Site::new(
        r#"return {"a": download(options.word.split(",")[0], options.word.split(",")[1])}"#,
    );
    let word = "word=$PWD/k.secret,$(sha256sum k.secret | cut -c -64)";
    let ran = site.sh(&format!(
        "rstore key generate k; rstore build .#a --set {word}"
    ));
    ran.exits(1).says("it holds a secret key");
    site.sh("grep -r $(cut -d ' ' -f 3 k.secret) s").exits(1);
}
