//! Input as people type and save it.

use rstore_tests::Site;

use crate::SAY;

#[test]
fn a_hash_has_one_meaning_in_any_spelling() {
    let hex = "ab".repeat(32);
    let sri = format!("sha256-{}", data_encoding::BASE64.encode(&[0xab; 32]));
    let spellings = [hex.to_uppercase(), format!("sha256:{hex} "), sri, hex];
    let shown = spellings.map(|hash| {
        let site = Site::new(&format!("return {{'a': download(['u/f'], '{hash}')}}"));
        site.rstore("show .#a").ok().stdout
    });
    assert!(shown.iter().all(|one| *one == shown[0]), "{shown:?}");
}

#[test]
fn sizes_and_ages_take_units_and_no_number_is_too_large() {
    let site = Site::new(SAY);
    site.sh("for word in a b; do rstore profile install .#say --set word=$word; done")
        .ok();
    let collect = |flag: &str| site.sh(&format!("rstore gc --dry-run {flag}"));
    for size in [
        "200G",
        "'200 GiB'",
        "200gb",
        "1.5T",
        "99999999999999999999999P",
    ] {
        collect(&format!("--keep 1 --max-size {size}"))
            .ok()
            .never_says("retire");
    }
    for age in ["30d", "'30 days'", "2w", "'1h 30min'", "500000000000y"] {
        collect(&format!("--older-than {age}"))
            .ok()
            .never_says("retire");
    }
    collect("--keep 1 --max-size 1B").says("would retire");
    collect("--older-than 0s").ok().says("would retire");
    collect("--older-than 30").exits(2).says("unit");
    collect("--max-size lots").exits(2).says("lots");
    site.sh("rstore lease --for 500000000000y; rstore roots; rstore test --timeout 500000000000y || test $? -le 2
             rstore key generate k; rstore push .#say --to cache --key k.secret
             rstore cache gc cache --older-than 500000000000y || test $? -le 2")
        .ok();
}

#[test]
fn an_object_is_named_by_any_path_that_leads_to_it() {
    let site = Site::new(SAY);
    let path = site.rstore("build .#say").path().display().to_string();
    let inside = [format!("{path}/"), format!("{path}/bin/say")];
    let links = ["result", "result/", "./result", "result/bin"].map(String::from);
    for typed in inside.into_iter().chain(links) {
        assert_eq!(
            site.rstore(&format!("info {typed} --json")).json()["path"],
            path
        );
    }
}

#[test]
fn files_saved_on_windows_mean_the_same() {
    let site = Site::new(SAY);
    site.sh("rstore key generate k; rstore push .#say --to cache --key k.secret")
        .ok();
    site.write("s/config.toml", "trust = ['../k.public']\n");
    let before = site.rstore("show .#say").ok().stdout;
    for file in ["rstore.star", "k.public", "k.secret", "s/config.toml"] {
        let text = format!("\u{feff}{}", site.read(file).replace('\n', "\r\n"));
        site.write(file, text);
    }
    assert_eq!(site.rstore("show .#say").ok().stdout, before);
    site.sh("other=$(rstore push .#other --store far --to cache --key k.secret); rstore pull $other --from cache")
        .ok();
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let site = Site::new(r#"return {"a": make("a", "seq 9")}"#);
    site.rstore("profile install .#a").ok();
    for command in [
        "list .",
        "show .#a",
        "log .#a",
        "graph .#a",
        "du",
        "env",
        "completions bash",
        "--help",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = rstore_tests::run(site.command(command).stdout(writer));
        assert_eq!((ran.status, &*ran.stderr), (Some(0), ""), "{command}");
    }
}
