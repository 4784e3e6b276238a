use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::channel;

use rstore_tests::{Reply, Server, Site, run};
use sha2::{Digest, Sha256};

const BODY: &[u8] = b"the pinned bytes";

fn pin() -> String {
    data_encoding::HEXLOWER.encode(&Sha256::digest(BODY))
}

fn site(urls: &[String]) -> Site {
    Site::new(&format!(
        r#"
        file = download(urls = {urls:?}, sha256 = "{}")
        return {{"a": make("a", f"cp {{file}} $out/copy")}}
        "#,
        pin()
    ))
}

#[test]
fn passing_faults_are_retried() {
    let mut replies = [Reply::Status(503), Reply::Cut(BODY.into())].into_iter();
    let server = Server::start(move |_| replies.next().unwrap_or(Reply::Body(BODY.into())));
    let site = site(&[format!("http://{}/f", server.address)]);
    site.rstore("build .#a").ok();
    assert_eq!(site.read("result/copy").as_bytes(), BODY);
}

#[test]
fn a_later_place_serves_when_a_file_is_gone_or_wrong() {
    let server = Server::start(|path| match path {
        "/lasting" => Reply::Body(BODY.into()),
        "/wrong" => Reply::Body(b"other".into()),
        _ => Reply::Status(404),
    });
    let urls = ["gone", "wrong", "lasting"].map(|f| format!("http://{}/{f}", server.address));
    site(&urls).rstore("build .#a").ok();
    let failed = site(&urls[..2]).rstore("build .#a").exits(1);
    failed.says("/gone: 404").says("/wrong: the file there has");
}

#[test]
fn a_sites_mirror_serves_debian_files() {
    let server = Server::start(|path| match path {
        "/mirror/pool/main/f/file" => Reply::Body(BODY.into()),
        _ => Reply::Status(404),
    });
    let site = site(&["debian:pool/main/f/file".into()]);
    site.rstore("verify").ok();
    let mirror = format!("http://{}/mirror", server.address);
    site.write(
        "s/config.toml",
        format!("[mirrors]\n'debian:' = ['{mirror}']"),
    );
    site.rstore("build .#a").ok();
}

#[test]
fn offline_uses_only_folders_and_no_password_is_shown() {
    let server = Server::start(|_| Reply::Body(BODY.into()));
    let site = site(&[format!("http://me:secret@{}/f?key=secret", server.address)]);
    let ran = site.rstore("build .#a --offline").exits(1);
    ran.says("being offline").never_says("secret");
    site.write(format!("mirror/{}", pin()), BODY);
    site.rstore("build .#a --offline --mirror mirror").ok();
}

#[test]
fn a_fetched_mirror_builds_with_no_network() {
    let server = Server::start(|_| Reply::Body(BODY.into()));
    let site = site(&[format!("http://{}/f", server.address)]);
    site.sh("rstore fetch .#a --to mirror; unshare -Urn bash -c 'rstore build .#a --store far --offline --mirror mirror'").ok();
    assert_eq!(site.read("result/copy").as_bytes(), BODY);
}

#[test]
fn a_download_goes_on_where_it_was_cut_even_in_a_later_run() {
    let (asked, starts) = channel();
    let mut refusals = vec![Reply::Status(404), Reply::Busy];
    let server = Server::watching(move |request| {
        asked.send(request.start()).unwrap();
        let refusal = refusals.pop_if(|_| request.start() == 12);
        refusal.unwrap_or(Reply::Part(BODY.into(), request.start(), 3))
    });
    let site = site(&[format!("http://{}/f", server.address)]);
    site.rstore("build .#a").exits(1).says("404");
    site.rstore("build .#a").ok();
    assert_eq!(site.read("result/copy").as_bytes(), BODY);
    let starts: Vec<usize> = starts.try_iter().collect();
    assert_eq!(starts, [0, 3, 6, 9, 12, 12, 12, 15]);
    assert_eq!(site.sh("ls -A s/downloads").ok().stdout, "");
}

#[test]
fn a_wrong_part_from_one_place_does_not_spoil_the_next() {
    let server = Server::watching(|request| match (&*request.path, request.start()) {
        ("/wrong", 0) => Reply::Cut(b"something else".into()),
        ("/wrong", _) => Reply::Status(404),
        (_, start) => Reply::Part(BODY.into(), start, BODY.len()),
    });
    let urls = ["wrong", "right"].map(|file| format!("http://{}/{file}", server.address));
    site(&urls).rstore("build .#a").ok();
}

#[test]
fn a_socks_proxy_is_used() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = proxy.local_addr().unwrap();
    // It plays the web server too, so nothing is asked of any other.
    std::thread::spawn(move || {
        let mut client = proxy.accept().unwrap().0;
        let head = format!("HTTP/1.1 200 -\r\nContent-Length: {}\r\n\r\n", BODY.len());
        let (no_password, connected) = (vec![5, 0], vec![5, 0, 0, 1, 127, 0, 0, 1, 0, 0]);
        for reply in [no_password, connected, [head.as_bytes(), BODY].concat()] {
            assert!(client.read(&mut [0; 4096]).unwrap() > 0);
            client.write_all(&reply).unwrap();
        }
    });
    let empty = Server::start(|_| Reply::Status(404));
    let site = site(&[format!("http://{}/f", empty.address)]);
    run(site
        .command("build .#a")
        .env("all_proxy", format!("socks5h://{address}")))
    .ok();
}
