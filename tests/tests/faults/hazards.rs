//! Faults that tools like this one have had, where no test of a command covers them.

use rstore_tests::{Daemon, Reply, Server, Site, run, tool};
use sha2::{Digest, Sha256};

fn pin(body: &str) -> String {
    data_encoding::HEXLOWER.encode(&Sha256::digest(body))
}

#[test]
fn nothing_that_a_build_left_behind_reaches_its_sealed_output() {
    let site = Site::new(
        r#"return {"a": make("a", "echo > $out/f; (while echo late; do :; done >> $out/f &); ln -s $out/f link")}"#,
    );
    site.sh("rstore build .#a; sleep 0.2; rstore verify").ok();
}

#[test]
fn removing_a_builds_remains_follows_no_link() {
    let site = Site::new(
        r#"return {"a": make("a", "ln -s %s a; ln -s %s $out/a; false" % (options.word, options.word))}"#,
    );
    site.sh("mkdir -p mine/inner; chmod 500 mine; rstore build .#a --set word=$PWD/mine || rstore gc --build-inputs
             test -z \"$(ls s/work)\" -a -d mine/inner -a $(stat -c %a mine) = 500")
        .ok();
}

#[test]
fn a_build_gets_no_more_jobs_than_memory_holds() {
    let site = Site::new(
        r#"return {"a": make("a", "echo $cores %s > $out/n" % len(options.word), resources = {"memory": options.word})}"#,
    );
    for (memory, cores) in [("1MiB", "8 "), ("1000TiB", "1 ")] {
        site.rstore(&format!("build .#a --cores 8 --set word={memory}"))
            .ok();
        assert!(site.read("result/n").starts_with(cores));
    }
}

#[test]
fn extended_attributes_are_neither_hashed_nor_stripped() {
    let set = "python3 -c 'import os; os.setxattr(\"f\", \"user.acl\", b\"x\")'";
    let script = format!("echo > f; plain=$(rstore add f); {set}; test $(rstore add f) = $plain
                          chmod u+w $plain; mv f g; ln -s $plain f; {set}; chmod u-w $plain; rstore verify --repair
                          python3 -c 'import os; print(os.listxattr(\"f\"))'");
    Site::default().sh(&script).ok().says("user.acl");
}

#[test]
fn a_half_written_record_is_collected_after_a_day() {
    let site = Site::default();
    site.sh("echo > f; rstore add f; cd s/manifests; touch .tmp-new; touch -d '2 days ago' .tmp-old; rstore gc").ok();
    assert_eq!(
        site.sh("cd s/manifests; echo .tmp-*").ok().stdout,
        ".tmp-new\n"
    );
}

#[test]
fn an_archive_cannot_write_outside_its_folder() {
    let site = Site::default();
    site.sh("rstore key generate k; echo > f; ln -s .. link")
        .ok();
    for entries in [
        "--transform 's|f|../../../out|' f",
        "--transform \"s|f|$PWD/out|\" f",
        "--transform 's|^f|link/out|' link f",
    ] {
        let ran = site.sh(&format!(
            "tar -P --zstd -cf bad {entries}; rstore import bad --trust k.public"
        ));
        ran.exits(1).says("is not a file of a cache");
        assert_eq!(site.sh("find . -name out").ok().stdout, "");
    }
}

#[test]
fn downloads_of_one_name_are_kept_apart_and_go_through_the_proxy() {
    let proxy = Server::start(|url| Reply::Body(url.into()));
    let urls = ["hip", "clr"].map(|part| format!("http://127.0.0.1:1/{part}/rocm.tar.gz"));
    let [one, two] = urls
        .each_ref()
        .map(|url| format!("download(['{url}'], '{}')", pin(url)));
    let site = Site::new(&format!("return {{'a': {one}, 'b': {two}}}"));
    run(site
        .command("build .#a .#b")
        .env("http_proxy", format!("http://{}", proxy.address)))
    .ok();
    assert_eq!([site.read("result"), site.read("result-2")], urls);
}

#[test]
fn a_certificate_is_checked_even_though_the_hash_is() {
    let site = Site::new("return {}");
    site.write("f", "pinned");
    let server = Daemon::tls(&site);
    site.recipes(&format!(
        "return {{'a': download(['{}/f'], '{}')}}",
        server.url,
        pin("pinned")
    ));
    site.rstore("build .#a").exits(1).says("certificate");
    run(site.command("build .#a").env("SSL_CERT_FILE", "tls.crt")).ok();
}

#[test]
fn a_download_is_kept_as_served_whatever_its_encoding_is_called() {
    let server = Server::start(|_| Reply::CalledGzip(b"as served".into()));
    let (url, hash) = (format!("http://{}/f.gz", server.address), pin("as served"));
    let site = Site::new(&format!("return {{'a': download(['{url}'], '{hash}')}}"));
    site.rstore("build .#a").ok();
    assert_eq!(site.read("result"), "as served");
}

#[test]
fn a_caches_password_reaches_no_record() {
    let server = Server::start(|path| match path {
        "/format" => Reply::Body(b"version = 1".into()),
        _ => Reply::Status(404),
    });
    let site = Site::new(r#"return {"a": make("a", "true")}"#);
    let url = format!("http://me:sesame@{}", server.address);
    site.sh(&format!("rstore key generate k; rstore profile install .#a --from {url} --from={url} --trust k.public"))
        .ok()
        .never_says("sesame");
    site.sh("grep -r -e --from s").ok().never_says("sesame");
}

#[test]
fn tensiles_kernels_are_no_use_without_their_catalogue() {
    let site = Site::default();
    site.write(
        "check.py",
        include_str!("../../../derivations/recipes/lib/checks/code_objects.py"),
    );
    let check = "gfx=gfx1010,gfx90a:xnack- python3 check.py no-llvm out";
    let ran = site.sh(&format!(
        "mkdir out; touch out/{{Kernels.so-000-gfx{{1010,90a}}.hsaco,TensileLibrary_lazy_gfx90a.dat}}; {check}"
    ));
    ran.exits(1).says("catalogues are for ['gfx90a']");
    site.sh(&format!(
        "touch out/TensileLibrary_lazy_gfx1010.dat; {check}"
    ))
    .ok();
}

#[test]
fn a_bucket_that_hides_missing_files_is_explained() {
    let server = Server::start(|path| match path {
        "/format" => Reply::Body(b"version = 1".into()),
        _ => Reply::Status(403),
    });
    let site = Site::new(r#"return {"a": make("a", "true")}"#);
    let pull = format!(
        "rstore key generate k; rstore pull $(rstore add tools --store far) --trust k.public --from http://{}",
        server.address
    );
    site.sh(&pull).exits(1).says("s3:ListBucket");
}

#[test]
fn the_recipes_notice_an_edit_that_matches_nothing_and_a_library_from_the_host() {
    let site = Site::default();
    site.write(
        "replace.py",
        include_str!("../../../derivations/recipes/lib/scripts/replace.py"),
    );
    site.write(
        "linkage.py",
        include_str!("../../../derivations/recipes/lib/checks/linkage.py"),
    );
    let replaced = site
        .sh("echo old > f; python3 replace.py f old new; grep new f; python3 replace.py f old new");
    replaced.exits(1).says("new\n").says("is not there: old");
    let gcc = tool("/usr/bin/gcc", "gcc");
    let checked = site.sh(&format!(
        "mkdir out; touch a.c; {gcc} -shared a.c -o libhost.so; {gcc} -shared a.c -Wl,--no-as-needed -L. -lhost -o out/liba.so
         out=$PWD/out python3 linkage.py"
    ));
    checked
        .exits(1)
        .says("needs libhost.so, which is not on its run path");
}
